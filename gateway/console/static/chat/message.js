// A message in the chat, at each point of its way: unsent, pending, applied or dropped.
import { h } from "../lib/dom.js";
import { count, dotted } from "../lib/format.js";
import { href } from "../lib/route.js";
import { action, badge, time } from "../lib/widgets.js";
import { applied, dropped } from "../lib/words.js";
import { focusComposer, putInComposer } from "./composer.js";
import { fileList } from "./files.js";
import { transcriptId } from "./visibility.js";

export function appliedMessage(event, context) {
  return spoken(event, { ...event, id: event.message }, context, badge("good", applied(event.as)));
}

export function importedMessage(event, context) {
  const { content } = event.item;
  const text = content.filter((part) => typeof part === "string").join("\n");
  const said = { ...event, id: `imported/${event.seq}`, at: null, text, content, unsent: true };
  return spoken(event, said, context, badge("quiet", "Imported"));
}

export function droppedMessage(event, context) {
  const text = event.text ?? context.session.mailbox.texts.get(event.message);
  const receipt = badge("quiet", dropped(event.reason));
  return message({ ...event, id: event.message, text }, context, receipt, "is-outside");
}

export function waitingMessage(waiting, context) {
  const { mailbox, draft } = context.session;
  const { id, mode, unsent, problem, isRefused } = waiting;
  const edit = () => {
    mailbox.discard(unsent);
    putInComposer(draft, waiting);
  };
  let receipt = [
    badge("wait", mode ? `Pending: ${mode}` : "Pending"),
    action("Withdraw", () => mailbox.withdraw(id).then(focusComposer), { class: "plain" }),
  ];
  if (isRefused) receipt = [badge("bad", `Not sent: ${problem}`), action("Edit", edit, { class: "plain" })];
  else if (unsent)
    receipt = problem ? badge("warn", `Will be sent again: ${problem}`) : badge("wait", "Sending…");
  return message(waiting, context, receipt, "is-outside");
}

function spoken(event, said, context, receipt) {
  const why = context.hidden.get(event.seq);
  if (why) return message(said, context, badge("quiet", `Hidden: ${why}`));
  const id = transcriptId(event);
  const buttons = id && context.session.revisions.buttons(rowKey(said), id, { files: [], ...said });
  return message(said, context, [receipt, buttons]);
}

const rowKey = ({ id }) => `message/${id}`;

function message(said, { session, route }, receipt, kind) {
  const { id, text, at, sender, origin = "user", content = [], files = [], unsent } = said;
  const images = content.filter((part) => typeof part !== "string" && !isAttached(part, files)).length;
  const about = dotted(sender, origin !== "user" && `From a ${origin}`, images > 0 && count(images, "image"));
  const classes = [kind, origin !== "user" && "is-system", id === route.message && "is-chosen"];
  return h(
    "article.message",
    { key: rowKey(said), class: classes.filter(Boolean).join(" ") },
    about && h("header", null, about),
    text && h("p.bubble", { dir: "auto" }, text),
    fileList(session.scope, files),
    h(
      "footer",
      null,
      receipt,
      !unsent && h("a.id", { href: href({ name: session.name, message: id }), title: "Receipt" }, id),
      at && time(at),
    ),
  );
}

const isAttached = ({ digest }, files) => files.some(({ image }) => image?.digest === digest);
