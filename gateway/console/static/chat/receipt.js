import { allow, get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { excerpt } from "../lib/format.js";
import { href } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { action, badge, code, link, loaded, onSubmit, VERBATIM } from "../lib/widgets.js";
import { applied, dropped, plain } from "../lib/words.js";
import { goInTimeline } from "./pane.js";

export function receiptFinder(name) {
  return h(
    "form.finder",
    {
      role: "search",
      onsubmit: onSubmit(({ id }) => id.trim() && goInTimeline({ name, message: id.trim() })),
    },
    h("input", {
      name: "id",
      type: "search",
      placeholder: "Find a message by its id",
      "aria-label": "Message id",
      ...VERBATIM,
    }),
    h("button", null, "Find"),
  );
}

export function createReceipt(scope, { name, log, mailbox }, id) {
  let settled = null;
  const receipt = watch(scope, 1000, async () => {
    const found = settled ?? (await get(scope, path`v1/sessions/${name}/messages/${id}`).catch(allow(404)));
    if (found?.state !== "pending") settled = found;
    return found;
  });

  function state(found) {
    if (!found && !mailbox.state.data?.head)
      return [
        badge("warn", "No such session"),
        h("p", null, `The tenant ${scope.tenant} has none of that name.`),
      ];
    if (!found)
      return [badge("warn", "No such message"), h("p", null, "This session never accepted that id.")];
    if (found.state === "applied") return badge("good", `Applied: ${applied(found.as).toLowerCase()}`);
    if (found.state === "dropped")
      return [badge("quiet", dropped(found.reason)), h("p.muted", null, "No turn has read it.")];
    return [
      badge("wait", `${plain(found.state)} in the mailbox`),
      action("Withdraw", () => mailbox.withdraw(id).finally(receipt.refresh)),
    ];
  }

  const text = () => log.events.find(({ message }) => message === id)?.text ?? mailbox.texts.get(id);

  return {
    turn: () => receipt.data?.turn,
    view: () =>
      h(
        "section.receipt",
        { "aria-label": "Receipt" },
        h("header", null, h("h2", null, "Message ", code(id)), link(href({ name }), "Close")),
        text() && h("q", { dir: "auto" }, excerpt(text())),
        h("div.state", { role: "status" }, loaded(receipt, state)),
      ),
  };
}
