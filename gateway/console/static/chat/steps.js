// One line of a timeline for each event.
import { count, dotted, duration, excerpt, moment, secondsBetween, spaced, tokens } from "../lib/format.js";
import { applied, ending, verdict } from "../lib/words.js";
import { fileSize } from "./files.js";
import { callKey, callState, callSubject } from "./tool-call.js";

const FINISHES = { aborted: "cut off", length: "reached the output limit", content_filter: "filtered" };

// These can come during a model call. Any other event is the earliest that the next call can have begun.
const ASIDES = /^(watchdog\.warned|process\.ended|message\.dropped|history\.(omitted|compaction_requested))$/;

const STEPS = {
  "turn.started": ({ node }) => ({ title: `Started on node ${node}` }),
  "turn.configured": ({ version, versions }) => ({
    title: `Used version ${version} of its agent`,
    detail: dotted(...Object.entries(versions).map(([name, number]) => `${name} v${number}`)),
  }),
  "message.applied": (event) => ({
    title: event.as === "turn" ? "Message began the turn" : applied(event.as),
    tone: event.as === "turn" ? "idle" : "turn",
    quote: event.text,
    detail: dotted(event.message, event.sender, event.origin !== "user" && `from a ${event.origin}`),
  }),
  "file.sent": ({ name, file, size }) => ({
    title: `Sent the file ${name}`,
    detail: dotted(fileSize(size), file),
  }),
  "model.responded": modelStep,
  "tool.started": toolStep,
  "tool.requested": toolStep,
  "tool.finished": toolStep,
  "approval.requested": ({ name, risk, child }) => ({
    title: `Asked to approve ${name}`,
    detail: dotted(`${risk} risk`, child && `for the delegate ${child}`),
  }),
  "approval.resolved": (event) => ({ title: verdict(event), tone: event.approved ? "good" : "quiet" }),
  "process.ended": ({ process, ending: how }) => ({ title: `Background process ${process} ${how}` }),
  "route.decided": routeStep,
  "posture.escalated": ({ trigger }) => ({
    title: "Escalated beyond its profile",
    tone: "turn",
    detail: `Trigger: ${spaced(trigger)}`,
  }),
  "self_correct.ran": ({ exit_code: exit, output }) =>
    exit === 0
      ? { title: "Self-correction check passed", tone: "good" }
      : { title: "Self-correction check failed", tone: "bad", code: excerpt(output) },
  "completion.checked": checkStep,
  "completion.decided": ({ status, can_complete: canComplete, missing, by, removed }) => ({
    title: `Completion gate: ${spaced(status)}`,
    tone: canComplete ? "good" : "warn",
    detail: dotted(
      canComplete ? "It can complete" : `Incomplete: ${missing.join("; ")}`,
      `decided by the ${by ?? "rules"}`,
      removed && `removed ${count(removed, "sentence")}`,
    ),
  }),
  "watchdog.warned": ({ source }) => ({
    title: "No progress for half the limit",
    tone: "warn",
    code: source,
  }),
  "turn.resumed": ({ node, source }) => ({ title: `Taken over by node ${node}`, tone: "warn", code: source }),
  "turn.ended": ({ unanswered: call, ...event }, { since }) => ({
    title: ending(event)[1],
    tone: ending(event)[0],
    took: call && elapsed(since, event),
    detail: call && `No reply from ${call.model} in ${count(call.attempts, "attempt")}`,
  }),
  "history.compacted": (event, { since }) => ({
    title: "Older messages were summarised",
    took: since && elapsed(since, event),
    detail: tokens(event.usage),
  }),
  "history.replaced": () => ({ title: "The client changed the history that the model sees" }),
  "history.omitted": ({ notice }) => ({ title: notice ?? "Reasoning that the model refused was left out" }),
  "history.compaction_requested": () => ({ title: "A summary of older messages was asked for" }),
  "history.cleared": () => ({ title: "The conversation starts anew here" }),
  "history.undone": () => ({
    title: "Undone: the model no longer sees the last message, or what followed it",
  }),
  "history.rewound": () => ({
    title: "Edited or answered again: the model no longer sees what this replaces",
  }),
  "history.rolled_back": () => ({ title: "Rolled back: the model no longer sees the interrupted turn" }),
};

/** `{title, tone?, took?, quote?, code?, list?, detail?}`, or nothing. Of the history, it needs no `context`. */
export const describeStep = (event, context = {}) => STEPS[event.type]?.(event, context);

/** The steps of one turn, each with its `event`. */
export function describeSteps(events, calls) {
  const context = { calls, since: events[0], tier: null };
  return events.flatMap((event) => {
    const step = describeStep(event, context);
    if (!ASIDES.test(event.type)) context.since = event;
    if (event.type === "route.decided") context.tier = event.tier;
    return step ? { ...step, event } : [];
  });
}

export function elapsed(from, to) {
  const seconds = secondsBetween(from.at, to.at);
  return seconds < 1 ? `${Math.max(0, Math.round(1000 * seconds))} ms` : duration(seconds);
}

function modelStep(event, { since, tier }) {
  const { step, model, finish, calls, usage, attempt, interim, removed } = event;
  return {
    title: dotted(
      `Model call ${step}`,
      FINISHES[finish],
      calls && `asked for ${count(calls.length, "tool")}`,
      interim && "the turn went on",
    ),
    took: elapsed(since, event),
    detail: dotted(
      model,
      tier && `${tier} tier`,
      attempt && `attempt ${attempt}`,
      // An external agent reports its usage only at the end of a run.
      usage.input + usage.output > 0 && tokens(usage),
      removed && `the gate removed ${count(removed, "sentence")}`,
    ),
  };
}

/** A call has one line, where it began to run. */
function toolStep(event, { calls }) {
  const call = calls.get(callKey(event));
  const { started, requested, finished } = call;
  const began = started ?? requested;
  if (event !== (began ?? finished)) return null;
  const [tone, state] = callState(call);
  return {
    title: `${call.name} · ${state.toLowerCase()}`,
    tone,
    took: began && finished && elapsed(began, finished),
    code: callSubject(call.arguments),
    detail: dotted(
      requested &&
        (finished ? "Run by the caller" : `Call ${event.call} expires at ${moment(requested.expires_at)}`),
      finished?.exit_code != null && `exit code ${finished.exit_code}`,
      finished?.changed?.length && `changed ${excerpt(finished.changed.join(", "))}`,
      finished?.status === "error" && excerpt(finished.output),
    ),
  };
}

function checkStep(event, { since }) {
  const { model, usage, verdict: found, error } = event;
  const call = { took: elapsed(since, event), detail: dotted(model, tokens(usage)) };
  if (!found) return { ...call, title: "The checker failed", tone: "warn", quote: error };
  const list = [
    ...found.unsupported.map((said) => `Unsupported: ${said}`),
    ...found.missing.map((work) => `Missing: ${work}`),
  ];
  if (!list.length) return { ...call, title: "The checker found no fault", tone: "good" };
  return { ...call, title: `The checker found ${count(list.length, "fault")}`, tone: "warn", list };
}

function routeStep({ tier, reason }, { tier: before }) {
  const detail = `Reason: ${spaced(reason)}`;
  if (!before) return { title: `Routed to the ${tier} tier`, detail };
  return before !== tier && { title: `Switched to the ${tier} tier`, tone: "turn", detail };
}
