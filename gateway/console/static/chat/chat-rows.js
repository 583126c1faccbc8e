import { h, memo } from "../lib/dom.js";
import { count, dotted } from "../lib/format.js";
import { href } from "../lib/route.js";
import { badge, time } from "../lib/widgets.js";
import { cause, ending } from "../lib/words.js";
import { fileList } from "./files.js";
import { appliedMessage, droppedMessage, importedMessage, waitingMessage } from "./message.js";
import { growingProse, prose } from "./prose.js";
import { describeStep } from "./steps.js";
import { approvalCard, callKey, gatherCalls, openCalls, toolCall } from "./tool-call.js";
import { hiddenEvents, transcriptId } from "./visibility.js";

const NOTED = /^(history\.|turn\.resumed|watchdog\.warned)/;

const flat = (rows) => rows.flat(Infinity).filter(Boolean);

/** What the log holds is described once for each new event, so a growing answer costs only its own row. */
export function createChatRows(session) {
  const { log, mailbox, revisions } = session;
  const history = memo();
  return (route) => {
    const inputs = [log.events, log.lastSeq, mailbox.replies.length, href(route)];
    const { context, rows } = history(inputs, () => describeHistory(session, route));
    const waiting = mailbox.waiting();
    const canRegenerate = !log.openTurn && !waiting.length && context.hasUsersMessage;
    const withButton = (row) =>
      canRegenerate && row.key === context.lastEnding?.seq && !context.hidden.has(row.key)
        ? turnEnd(context.lastEnding, context, revisions.regenerateButton(context.lastEnding.turn))
        : row;
    return flat([
      rows.map(withButton).map(revisions.withForm),
      log.openTurn && progress(log, context),
      waiting.map((message) => waitingMessage(message, context)),
    ]);
  };
}

function describeHistory(session, route) {
  const { events, firstSeq, openTurn } = session.log;
  const ofType = (wanted) => events.filter(({ type }) => type === wanted);
  const hidden = hiddenEvents(events);
  const calls = gatherCalls(events);
  const resolved = new Set(ofType("approval.resolved").map(({ approval }) => approval));
  const context = {
    session,
    route,
    hidden,
    calls,
    approvals: ofType("approval.requested").filter((e) => e.turn === openTurn && !resolved.has(e.approval)),
    isInCall: openCalls(calls).some(({ opener }) => opener.turn === openTurn),
    lastAnswers: new Map(ofType("model.responded").map(({ turn, text }) => [turn, text])),
    lastEnding: ofType("turn.ended").at(-1),
    hasUsersMessage: firstSeq > 1 || events.some((event) => transcriptId(event) && !hidden.has(event.seq)),
  };
  const repliesAfter = (seq) =>
    session.mailbox.replies.filter(({ after }) => after === seq).map(commandReply);
  const rowsOf = (event) => flat([eventRows(event, context)]).map((row) => marked(row, event, hidden));
  return { context, rows: flat([repliesAfter(0), events.map((e) => [rowsOf(e), repliesAfter(e.seq)])]) };
}

function marked(row, { seq, type }, hidden) {
  if (!hidden.has(seq) || type === "message.dropped") return row;
  return { ...row, attributes: { ...row.attributes, class: `${row.attributes.class} is-hidden` } };
}

function eventRows(event, context) {
  const { session, calls, approvals, hidden } = context;
  const whyHidden = hidden.has(event.seq) && `Hidden: ${hidden.get(event.seq)}`;
  switch (event.type) {
    case "message.applied":
      return appliedMessage(event, context);
    case "message.dropped":
      return droppedMessage(event, context);
    case "model.responded":
      return (event.text.trim() || event.removed) && answer(event, prose(event, event.text), whyHidden);
    case "history.imported":
      return event.item.type === "user"
        ? importedMessage(event, context)
        : imported(event, session, whyHidden);
    case "file.sent":
      return fileList(session.scope, [{ ...event, id: event.file }], { key: event.seq });
    case "turn.ended": {
      const isUnsaid = event.text.trim() && event.text !== context.lastAnswers.get(event.turn);
      const last = isUnsaid && answer({ ...event, step: "end" }, prose(event, event.text), whyHidden);
      return [last, turnEnd(event, context)];
    }
  }
  const call = event.call && calls.get(callKey(event));
  if (call) return call.opener === event && (call.started || !approvals.includes(event)) && toolCall(call);
  const step = NOTED.test(event.type) && describeStep(event);
  return step && h("p.note", { key: event.seq }, badge(step.tone ?? "idle", step.title));
}

// A draft has the key of its final text, so that a selection in it survives.
function answer({ turn, step, reasoning, finish, removed }, text, whyHidden) {
  const remark = dotted(
    whyHidden,
    finish === "aborted" && "Cut off here",
    removed && `The gate removed ${count(removed, "sentence")}`,
  );
  return h(
    "article.answer",
    { key: `answer/${turn}/${step}` },
    reasoning && h("details.reasoning", null, h("summary", null, "Reasoning"), h("p", null, reasoning)),
    text,
    remark && h("footer", null, remark),
  );
}

function progress({ draft, openTurn, events }, { approvals, isInCall, session }) {
  const state = draft?.attempt > 1 ? `Answering, attempt ${draft.attempt}` : "Answering";
  const since = !draft && h("span", null, "since ", time(events.at(-1).at));
  return [
    draft && answer(draft, growingProse(draft)),
    approvals.map((request) => approvalCard(session, request)),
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

function turnEnd(event, { session, route }, button) {
  const [tone, headline] = ending(event);
  return h(
    "p.turn-end",
    { key: event.seq, class: `${tone} ${event.turn === route.turn ? "is-chosen" : ""}` },
    badge(tone, headline),
    time(event.at),
    button,
    timelineLink(session, event.turn),
    cause(event) && h("span.cause", null, cause(event)),
  );
}

function timelineLink({ name }, turn) {
  return h("a", { href: href({ name, turn }), "aria-label": `Timeline of turn ${turn}` }, "Timeline");
}

function imported(event, { scope }, whyHidden) {
  const { seq, item, files = [] } = event;
  const called = item.calls && `Called ${item.calls.map(({ name }) => name).join(", ")}`;
  return h(
    "article.answer",
    { key: seq },
    prose(event, item.text),
    fileList(scope, files),
    h("footer", null, dotted(whyHidden, "Imported", called)),
  );
}

function commandReply(command) {
  const { id, text, reply } = command;
  return h("article.reply", { key: `reply/${id}` }, h("header", null, text), prose(command, reply));
}
