import { get, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { watch } from "../lib/watch.js";
import { action, onSubmit, problem, select } from "../lib/widgets.js";
import { plain } from "../lib/words.js";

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

export function putInComposer(text) {
  field().value = [field().value, text].filter(Boolean).join("\n");
  field().focus();
}

export function createComposer({ scope, name, log, mailbox }, onSend) {
  const address = `${scope.tenant}/${name}`;
  const { typed } = scope;
  const initialText = typed.get(address) ?? "";
  const isNew = () => mailbox.state.data?.head === null;
  let agents = null;
  let mode = "";
  let agent = "";

  function send({ text }) {
    if (!text.trim()) return;
    mailbox.send({ text, mode: mode || undefined, agent: (isNew() && agent) || undefined });
    field().value = "";
    typed.delete(address);
    onSend();
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard()) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  }

  function agentChoice() {
    agents ??= watch(scope, 60_000, async () =>
      (await get(scope, "v1/models")).data.map(({ id }) => [id, id]),
    );
    const others = agents.data?.filter(([id]) => id !== "default") ?? [];
    return [
      problem(agents.error),
      agents.data?.length > 1 && select("Agent", agent, [["", "Default"], ...others], (id) => (agent = id)),
    ];
  }

  function stopButtons() {
    const turn = log.openTurn ?? undefined;
    const pending = mailbox.waiting().filter(({ unsent }) => !unsent).length;
    const stop = (body) => () => {
      focusComposer();
      return post(scope, path`v1/sessions/${name}/stop`, body).finally(mailbox.state.refresh);
    };
    return [
      turn && pending > 0 && action("Stop turn only", stop({ turn, keep_pending: true })),
      action(pending ? `Stop and drop ${pending}` : "Stop", stop({ turn }), { off: !turn && !pending }),
    ];
  }

  return () =>
    h(
      "form.composer",
      { onsubmit: onSubmit(send) },
      h("textarea", {
        id: "composer",
        name: "text",
        rows: 2,
        value: initialText,
        "aria-label": "Message",
        placeholder: "Write a message, or /help",
        onkeydown,
        oninput: ({ target }) => typed.set(address, target.value),
      }),
      h(
        "div.controls",
        null,
        select("If busy", mode, MODE_OPTIONS, (chosen) => (mode = chosen)),
        isNew() && agentChoice(),
        h("div.buttons", null, stopButtons(), h("button.primary", null, "Send")),
      ),
      mode && h("p.hint", null, MODES[mode]),
    );
}
