// Changing one's mind: edit, regenerate and fork. One form is open at a time, below its message.
import { path, post } from "../lib/api.js";
import { afterDraw, h, redraw } from "../lib/dom.js";
import { createForm, FieldError } from "../lib/form.js";
import { press } from "../lib/guard.js";
import { randomHex } from "../lib/key.js";
import { go } from "../lib/route.js";
import { action } from "../lib/widgets.js";
import { focusComposer } from "./composer.js";

/** A button that only opens a form. It starts the wait, or a second click could land on that form's own. */
export function formOpener(label, within, open, props) {
  function onPress() {
    press();
    open();
    afterDraw(() => document.querySelector(`${within} .form`)?.scrollIntoView({ block: "nearest" }));
  }
  return action(label, onPress, { ...props, harmless: true });
}

/** Without `before`, it has the whole conversation. */
export function forkForm({ scope, name }, before, cancel) {
  const help = before ? "It has the conversation before this message." : "It has the whole conversation.";
  async function submit({ to }) {
    if (!to.trim()) throw new FieldError("to", "give it a name");
    const fork = await post(scope, path`v1/sessions/${name}/fork`, { to: to.trim(), before }).catch(
      (error) => {
        throw [400, 409].includes(error.status)
          ? new FieldError("to", error.message.replace(/^session: /, ""))
          : error;
      },
    );
    go({ name: fork.id });
  }
  return createForm({
    title: "Fork",
    verb: "Fork",
    fields: () => [{ name: "to", label: "Name of the new session", help }],
    initial: { to: `${name.slice(0, 190)}-${randomHex(2)}` },
    submit,
    cancel,
  });
}

export function createRevisions(session) {
  const { scope, name, mailbox } = session;
  let opened = null;

  function close() {
    opened = null;
    focusComposer();
    redraw();
  }

  function editForm(replaces, { text, files }) {
    const options = files.map((file) => [file.id, file.name]);
    async function submit(values) {
      if (!values.text.trim() && !values.files.length) throw new FieldError("text", "write something");
      await post(scope, path`v1/sessions/${name}/messages`, { ...values, replaces });
      mailbox.state.refresh();
      close();
    }
    return createForm({
      title: "Edit the message",
      verb: "Save and send",
      fields: () => [
        {
          name: "text",
          label: "Edited message",
          kind: "prose",
          help: "This hides the old one, and all after it.",
        },
        files.length > 0 && { name: "files", label: "Files to keep", kind: "checks", options },
      ],
      initial: { text, files: files.map(({ id }) => id) },
      submit,
      cancel: close,
    });
  }

  async function regenerate() {
    await post(scope, path`v1/sessions/${name}/regenerate`).finally(mailbox.state.refresh);
    focusComposer();
  }

  const opener = (label, key, create) =>
    formOpener(label, ".revision", () => (opened = { key, form: create() }), { class: "plain" });

  return {
    /** For the row `key`, which shows the message `id`. */
    buttons: (key, id, said) => [
      opener("Edit", key, () => editForm(id, said)),
      opener("Fork", key, () => forkForm(session, id, close)),
    ],
    regenerateButton: (turn) => action("Regenerate", regenerate, { class: "plain", subject: turn }),
    withForm: (row) =>
      opened && row.key === opened.key ? [row, h("div.revision", { key: "revision" }, opened.form())] : row,
  };
}
