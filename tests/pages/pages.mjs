// Pages on the real client libraries. Each line of input is {name, code}, and gets one line of output.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";
import * as ai from "ai";

function useChat(page, { url, key, session, messages = [], body }) {
  const state = {
    status: "ready",
    messages,
    pushMessage: (message) => void (state.messages = [...state.messages, structuredClone(message)]),
    replaceMessage: (index, message) => void (state.messages = state.messages.with(index, structuredClone(message))),
    snapshot: structuredClone,
  };
  page.key = key;
  page.chat = new (class extends ai.AbstractChat {})({
    id: session,
    state,
    transport: new ai.DefaultChatTransport({
      api: `${url}/v1/ai-sdk/default`,
      headers: () => ({ authorization: `Bearer ${page.key}` }),
      body,
    }),
    onError: (error) => page.errors.push(error.message),
    onData: (part) => page.heard.push(part.data),
    onToolCall: ({ toolCall }) => void page.calls.push(toolCall.toolCallId),
    sendAutomaticallyWhen: (chat) =>
      ai.lastAssistantMessageIsCompleteWithToolCalls(chat) ||
      ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat),
  });
}

function httpAgent(page, { url, key, session, messages = [] }) {
  const headers = { authorization: `Bearer ${key}` };
  page.chat = new HttpAgent({ url: `${url}/v1/ag-ui/default`, threadId: session, headers, initialMessages: messages });
  page.chat.subscribe({
    onRunErrorEvent: ({ event }) => void page.errors.push(event.message),
    onCustomEvent: ({ event }) => void page.heard.push(event.value),
    onRunFinishedEvent: ({ pendingToolCallIds = [] }) => void page.calls.push(...pendingToolCallIds),
  });
}

const pages = {};
const AsyncFunction = (async () => {}).constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const { name, code } = JSON.parse(line);
  const page = (pages[name] ??= { errors: [], heard: [], calls: [], busy: 0 });
  const begin = (work) => {
    page.busy++;
    work.catch((error) => page.errors.push(error.message)).finally(() => page.busy--);
  };
  const names = { page, chat: page.chat, begin, ai, useChat, httpAgent };
  const run = new AsyncFunction(...Object.keys(names), `return ${code}`);
  const outcome = await run(...Object.values(names)).then((value) => ({ value }), (error) => ({ error: error.stack }));
  console.log(JSON.stringify(outcome));
}
