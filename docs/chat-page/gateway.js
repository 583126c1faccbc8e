// All that the page asks of Turnkeeper.
import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";

let grant;

export async function signIn() {
  if (!grant || Date.parse(grant.expires_at) < Date.now() + 60_000) {
    grant = await (await fetch("/token", { method: "POST" })).json();
  }
  return { authorization: `Bearer ${grant.token}` };
}

export async function api(path, options) {
  const headers = await signIn();
  const response = await fetch(grant.url + path, { ...options, headers });
  if (response.ok) return response;
  throw Object.assign(new Error((await response.json()).error.message), { status: response.status });
}

export async function upload(file) {
  const body = new FormData();
  body.append("file", file);
  const stored = await (await api("/v1/files", { method: "POST", body })).json();
  return { type: "file", url: `/v1/files/${stored.id}`, mediaType: stored.media_type, filename: stored.name };
}

export async function download(url, name) {
  const href = URL.createObjectURL(await (await api(url)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

const isUnfinished = (message) => message?.metadata?.status === "running";

export function openChat(id) {
  const chat = new Chat({
    id,
    transport: new DefaultChatTransport({ api: `${grant.url}/v1/ai-sdk/default`, headers: signIn }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    // The stream was lost, and the answer goes on without it.
    onFinish: ({ message, isAbort }) => !isAbort && isUnfinished(message) && setTimeout(catchUp, 1000),
  });

  async function catchUp() {
    try {
      const { messages } = await (await api(`/v1/sessions/${id}/transcript?format=ai-sdk`)).json();
      chat.messages = messages;
      await chat.resumeStream();
      // There was no stream to be had: the answer has ended since, or the node has gone.
      if (isUnfinished(chat.lastMessage) && chat.lastMessage === messages.at(-1)) setTimeout(catchUp, 1000);
    } catch (error) {
      if (!error.status || error.status >= 500) setTimeout(catchUp, 1000); // A new chat is a 404.
    }
  }

  catchUp();
  return chat;
}
