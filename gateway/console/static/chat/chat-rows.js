import { h } from "../lib/dom.js";
import { count, dotted } from "../lib/format.js";
import { href } from "../lib/route.js";
import { action, badge, time } from "../lib/widgets.js";
import { applied, cause, dropped, ending } from "../lib/words.js";
import { focusComposer, putInComposer } from "./composer.js";
import { prose } from "./prose.js";
import { describeStep } from "./steps.js";
import { approvalCard, callKey, gatherCalls, toolCall } from "./tool-call.js";

const NOTED = /^(history\.|turn\.resumed|watchdog\.warned)/;

export function chatRows(session, route) {
  const { log, mailbox } = session;
  const context = {
    session,
    route,
    calls: gatherCalls(log.events),
    resolved: new Set(log.events.filter(({ type }) => type === "approval.resolved").map((e) => e.approval)),
    lastAnswers: new Map(log.events.filter((e) => e.type === "model.responded").map((e) => [e.turn, e.text])),
  };
  const repliesAfter = (seq) => mailbox.replies.filter(({ after }) => after === seq).map(commandReply);
  return [
    repliesAfter(0),
    log.events.map((event) => [eventRows(event, context), repliesAfter(event.seq)]),
    log.openTurn && progress(log, context),
    mailbox.waiting().map((message) => waitingMessage(message, context)),
  ]
    .flat(Infinity)
    .filter(Boolean);
}

function eventRows(event, context) {
  const { session, calls, resolved } = context;
  const call = event.call && calls.get(callKey(event));
  if (
    event.type === "approval.requested" &&
    !resolved.has(event.approval) &&
    event.turn === session.log.openTurn
  ) {
    return [call.opener === event && call.started && toolCall(call), approvalCard(session, event)];
  }
  if (call) return call.opener === event && toolCall(call);
  switch (event.type) {
    case "message.applied":
      return message({ ...event, id: event.message }, context, badge("good", applied(event.as)));
    case "message.dropped": {
      const known = {
        ...event,
        id: event.message,
        text: event.text ?? session.mailbox.texts.get(event.message),
      };
      return message(known, context, badge("quiet", dropped(event.reason)), "is-outside");
    }
    case "model.responded":
      return event.text.trim() && answer(event, event.finish === "aborted" && "Cut off here");
    case "history.imported":
      return imported(event, context);
    case "turn.ended":
      return turnEnd(event, context);
    default: {
      const step = NOTED.test(event.type) && describeStep(event);
      return step && h("p.note", { key: event.seq }, badge(step.tone ?? "idle", step.title));
    }
  }
}

function message(
  { id, text, at, sender, origin = "user", content = [], files = [], unsent },
  context,
  receipt,
  kind,
) {
  const { session, route } = context;
  const images = content.filter((part) => typeof part !== "string").length;
  const about = dotted(
    sender,
    origin !== "user" && `From a ${origin}`,
    images > 0 && count(images, "image"),
    ...files.map(({ name }) => name),
  );
  const classes = [kind, origin !== "user" && "is-system", id === route.message && "is-chosen"];
  return h(
    "article.message",
    { key: `message/${id}`, class: classes.filter(Boolean).join(" ") },
    about && h("header", null, about),
    text && h("p.bubble", { dir: "auto" }, text),
    h(
      "footer",
      null,
      receipt,
      !unsent && h("a.inspect.id", { href: href({ name: session.name, message: id }), title: "Receipt" }, id),
      at && time(at),
    ),
  );
}

function waitingMessage(waiting, context) {
  const { mailbox } = context.session;
  const { id, mode, unsent, problem, isRefused, text } = waiting;
  const edit = () => {
    mailbox.discard(unsent);
    putInComposer(text);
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

// A draft has the key of its final text, so that a selection in it survives.
function answer({ turn, step, text, reasoning }, remark) {
  return h(
    "article.answer",
    { key: `answer/${turn}/${step}` },
    reasoning && h("details.reasoning", null, h("summary", null, "Reasoning"), h("p", null, reasoning)),
    prose(text),
    remark && h("footer", null, remark),
  );
}

function progress({ draft, openTurn, events }, { calls, session }) {
  const isInCall = [...calls.values()].some(({ opener, finished }) => opener?.turn === openTurn && !finished);
  const state = draft?.attempt > 1 ? `Answering, attempt ${draft.attempt}` : "Answering";
  const since = !draft && h("span", null, "since ", time(events.at(-1).at));
  return [
    draft && answer(draft),
    !isInCall &&
      h(
        "p.turn-end",
        { key: "progress" },
        badge("live", draft ? state : "Waiting for the model"),
        since,
        timelineLink(session, openTurn),
      ),
  ];
}

function turnEnd(event, { session, route, lastAnswers }) {
  const [tone, headline] = ending(event);
  const isUnsaid = event.text.trim() && event.text !== lastAnswers.get(event.turn);
  return [
    isUnsaid && answer({ ...event, step: "end" }),
    h(
      "p.turn-end",
      { key: event.seq, class: `${tone} ${event.turn === route.turn ? "is-chosen" : ""}` },
      badge(tone, headline),
      time(event.at),
      timelineLink(session, event.turn),
      cause(event) && h("span.cause", null, cause(event)),
    ),
  ];
}

function timelineLink({ name }, turn) {
  return h("a.inspect", { href: href({ name, turn }), "aria-label": `Timeline of turn ${turn}` }, "Timeline");
}

function imported({ seq, item, sender, origin, files }, context) {
  if (item.type === "user") {
    const text = item.content.filter((part) => typeof part === "string").join("\n");
    const said = { id: `imported/${seq}`, text, sender, origin, content: item.content, files, unsent: true };
    return message(said, context, badge("quiet", "Imported"));
  }
  const called = item.calls && `Called ${item.calls.map(({ name }) => name).join(", ")}`;
  return h("article.answer", { key: seq }, prose(item.text), h("footer", null, dotted("Imported", called)));
}

function commandReply({ id, text, reply }) {
  return h("article.reply", { key: `reply/${id}` }, h("header", null, text), prose(reply));
}
