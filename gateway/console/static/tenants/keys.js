import { path, post, remove } from "../lib/api.js";
import { confirmed } from "../lib/confirm.js";
import { focusOn, h } from "../lib/dom.js";
import { announce } from "../lib/notices.js";
import { action, code, empty, section, table } from "../lib/widgets.js";
import { zonedTime } from "../lib/zones.js";

/** A new key is held only here, so it is gone once it is dismissed or the page is left. */
export function createKeys(scope, tenant, onChange) {
  let made = null;

  async function make() {
    made = await post(scope, path`v1/tenants/${tenant}/keys`);
    onChange();
    focusOn("#new-key");
  }

  function dismiss() {
    made = null;
    focusOn("#make-key");
  }

  // navigator.clipboard is missing on plain HTTP.
  function copy() {
    const button = document.activeElement;
    document.getElementById("new-key").select();
    if (!document.execCommand("copy")) throw new Error("the browser refused. Copy the selected key yourself");
    made.isCopied = true;
    announce("The key is copied.");
    button.focus();
  }

  async function revoke(id) {
    const question = `Revoke the key ${id}? Whatever uses it, or a token made with it, is shut out at once.`;
    if (!(await confirmed(question, "Revoke"))) return;
    await remove(scope, path`v1/tenants/${tenant}/keys/${id}`).finally(onChange);
    if (made?.id === id) made = null;
    focusOn("#make-key");
  }

  const newKey = () =>
    h(
      "div.remark.new-key",
      null,
      h("label", { for: "new-key" }, `The new key, ${made.id}, is shown only this once. Copy it now.`),
      h("input", {
        id: "new-key",
        readonly: true,
        value: made.key,
        autocomplete: "off",
        onfocus: ({ target }) => target.select(),
      }),
      h(
        "div.buttons",
        null,
        action(made.isCopied ? "Copied" : "Copy", copy, { class: "primary", harmless: true }),
        action("Done", dismiss),
      ),
    );

  const list = (keys, configured) =>
    table(keys, ({ id }) => id, {
      Id: ({ id }) => code(id),
      ...(!configured && {
        Made: ({ created_at: at }) => at && zonedTime(at),
        "Action#": ({ id }) =>
          action("Revoke", () => revoke(id), { class: "danger", "aria-label": `Revoke ${id}` }),
      }),
    });

  const none = tenant === "default" ? "Only the admin key." : "None, so only the admin can act for it.";
  return ({ keys, configured }) =>
    section(
      "Keys",
      !configured && action("Make a key", make, { id: "make-key", off: Boolean(made) }),
      made && newKey(),
      keys.length ? list(keys, configured) : empty(none),
    );
}
