// What can be done to a session as a whole: rename, fork and delete.
import { path, put, remove } from "../lib/api.js";
import { confirmed } from "../lib/confirm.js";
import { focusOn, h } from "../lib/dom.js";
import { createForm } from "../lib/form.js";
import { go } from "../lib/route.js";
import { action } from "../lib/widgets.js";
import { forkForm, formOpener } from "./revisions.js";

export function createSessionTools(session, onChange) {
  const { scope, name, mailbox, draft } = session;
  let isOpen = false;
  let form = null;

  function toggle() {
    [isOpen, form] = [!isOpen, null];
    focusOn(isOpen ? ".session-tools button" : ".session .more");
  }

  function renameForm() {
    return createForm({
      title: "Rename",
      verb: "Rename",
      fields: () => [{ name: "title", label: "Title", dir: "auto", help: `Its name stays ${name}.` }],
      initial: { title: mailbox.state.data.head.title ?? "" },
      async submit({ title }) {
        await put(scope, path`v1/sessions/${name}`, { title: title.trim() });
        mailbox.state.refresh();
        onChange();
        toggle();
      },
      cancel: toggle,
    });
  }

  async function erase() {
    const question = `Delete the session ${name}? Its turn is stopped, and its messages are erased for good.`;
    if (!(await confirmed(question, "Delete"))) return;
    await remove(scope, path`v1/sessions/${name}`);
    draft.clear();
    onChange();
    go({});
  }

  const opener = (label, create) => formOpener(label, ".session-tools", () => (form = create()));

  const buttons = () =>
    h(
      "div.buttons",
      null,
      opener("Rename", renameForm),
      opener("Fork", () => forkForm(session, undefined, toggle)),
      action("Delete", erase, { class: "danger" }),
    );

  return {
    button: () =>
      action("⋯", toggle, {
        class: "plain more",
        harmless: true,
        "aria-label": "Rename, fork or delete",
        title: "Rename, fork or delete",
        "aria-expanded": String(isOpen),
      }),
    panel: () => isOpen && h("div.session-tools", null, form ? form() : buttons()),
  };
}
