import { get } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { isTooSoon } from "../lib/guard.js";
import { watch } from "../lib/watch.js";
import { onSubmit, problem, select } from "../lib/widgets.js";
import { plain } from "../lib/words.js";
import { stopButtons } from "./stop.js";

const MODES = {
  redirect: "Cuts the answer short, and the same turn goes on with your message.",
  steer: "Cancels nothing. The model reads it before its next call.",
  queue: "Waits for a turn of its own.",
  collect: "Waits, and shares one turn with other collected messages.",
  interrupt: "Ends the turn, and runs next.",
  rollback: "Ends the turn, hides it from the model, and runs next.",
  reject: "Is refused if the session is busy.",
};
const MODE_OPTIONS = [["", "Default"], ...Object.keys(MODES).map((mode) => [mode, plain(mode)])];

const field = () => document.getElementById("composer");
const hasKeyboard = () => !matchMedia("(pointer: coarse)").matches;

/** Not on a touch screen, where the keyboard would cover the chat. */
export const focusComposer = () => hasKeyboard() && field()?.focus();

export function putInComposer(draft, { text, files = [] }) {
  draft.change({ text: [draft.text, text].filter(Boolean).join("\n"), files: [...draft.files, ...files] });
  field().value = draft.text;
  field().focus();
}

export function createComposer(session, attachments, onSend) {
  const { scope, mailbox, draft } = session;
  const initialText = draft.text;
  const isNew = () => mailbox.state.data?.head === null;
  let agents = null;
  let mode = "";
  let agent = "";
  let hasTyped = false;
  let isHeldBack = false;

  function obstacle() {
    if (draft.files.some(({ problem }) => problem)) return "Not sent: remove what could not be attached.";
    return draft.files.some(({ id }) => !id) && "Not sent: wait for the upload to end.";
  }

  // It needs no wait between presses, since the first leaves nothing to send.
  function send() {
    const { text, files } = draft;
    isHeldBack = Boolean(obstacle());
    if (isHeldBack || !(text.trim() || files.length)) return redraw();
    mailbox.send({ text, files, mode: mode || undefined, agent: (isNew() && agent) || undefined });
    draft.clear();
    field().value = "";
    onSend();
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard()) return;
    event.preventDefault();
    // A button hands the focus here, where a second Enter would send what is half written.
    if (!event.repeat && (hasTyped || !isTooSoon())) send();
  }

  function oninput({ target }) {
    hasTyped = true;
    draft.change({ text: target.value });
  }

  function agentChoice() {
    agents ??= watch(scope, 60_000, async () => (await get(scope, "v1/me")).agents.map((id) => [id, id]));
    const others = agents.data?.filter(([id]) => id !== "default") ?? [];
    return [
      problem(agents.error),
      agents.data?.length > 1 && select("Agent", agent, [["", "Default"], ...others], (id) => (agent = id)),
    ];
  }

  return () =>
    h(
      "form.composer",
      { onsubmit: onSubmit(send) },
      attachments.list(),
      isHeldBack && obstacle() && h("p.problem", { role: "alert" }, obstacle()),
      h("textarea", {
        id: "composer",
        name: "text",
        rows: 2,
        value: initialText,
        "aria-label": "Message",
        placeholder: "Write a message, or /help",
        onkeydown,
        oninput,
        onfocus: () => (hasTyped = false),
        onpaste: attachments.onpaste,
        dir: "auto",
      }),
      h(
        "div.controls",
        null,
        select("If busy", mode, MODE_OPTIONS, (chosen) => (mode = chosen)),
        isNew() && agentChoice(),
        attachments.button(),
        h("div.buttons", null, stopButtons(session), h("button.primary", null, "Send")),
      ),
      mode && h("p.hint", null, MODES[mode]),
    );
}
