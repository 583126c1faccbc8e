// One line of a timeline for each event.
import { count, dotted, duration, excerpt, secondsBetween, spaced, tokens } from "../lib/format.js";
import { applied, dropped, ending, verdict } from "../lib/words.js";
import { callKey, callState, callSubject } from "./tool-call.js";

const FINISHES = { aborted: "cut off", length: "reached the output limit", content_filter: "filtered" };

const STEPS = {
  "turn.started": ({ node }) => ({ title: `Started on node ${node}` }),
  "message.applied": (event) => ({
    title: event.as === "turn" ? "Message began the turn" : applied(event.as),
    tone: event.as === "turn" ? "idle" : "turn",
    quote: event.text,
    detail: dotted(event.message, event.sender, event.origin !== "user" && `from a ${event.origin}`),
  }),
  "file.sent": ({ name, file }) => ({ title: `Sent the file ${name}`, detail: file }),
  "message.dropped": ({ message, reason }) => ({ title: dropped(reason), tone: "quiet", detail: message }),
  "model.responded": ({ step, model, finish, calls, usage, attempt, interim }) => ({
    title: dotted(
      `Model call ${step}`,
      FINISHES[finish],
      calls && `asked for ${count(calls.length, "tool")}`,
      interim && "the turn went on",
    ),
    detail: dotted(model, attempt && `attempt ${attempt}`, tokens(usage)),
  }),
  "tool.started": toolStep,
  "tool.finished": (event, context) => !context.calls.get(callKey(event)).started && toolStep(event, context),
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
  "completion.decided": ({ status, can_complete: canComplete, missing }) => ({
    title: `Completion gate: ${spaced(status)}`,
    tone: canComplete ? "good" : "warn",
    detail: canComplete ? "It can complete." : `Incomplete: ${missing.join("; ")}.`,
  }),
  "watchdog.warned": ({ source }) => ({
    title: "No progress for half the limit",
    tone: "warn",
    code: source,
  }),
  "turn.resumed": ({ node, source }) => ({ title: `Taken over by node ${node}`, tone: "warn", code: source }),
  "turn.ended": ({ unanswered: call, ...event }) => ({
    title: ending(event)[1],
    tone: ending(event)[0],
    detail: call && `No reply from ${call.model} in ${count(call.attempts, "attempt")}`,
  }),
  "history.compacted": () => ({ title: "Older messages were summarised" }),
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

/** `{title, tone?, quote?, code?, detail?}`, or nothing. `context` has the turn's `events` and `calls`. */
export const describeStep = (event, context) => STEPS[event.type]?.(event, context);

function toolStep(event, { calls }) {
  const call = calls.get(callKey(event));
  const { started, finished } = call;
  const [tone, state] = callState(call);
  return {
    title: `${call.name} · ${state.toLowerCase()}`,
    tone,
    code: callSubject(call.arguments),
    detail: dotted(
      started && finished && duration(secondsBetween(started.at, finished.at)),
      finished?.exit_code != null && `exit code ${finished.exit_code}`,
      finished?.status === "error" && excerpt(finished.output),
    ),
  };
}

function checkStep({ model, usage, verdict: found, error }) {
  const detail = dotted(model, tokens(usage));
  if (!found) return { title: "The checker failed", tone: "warn", quote: error, detail };
  const faults = [...found.unsupported, ...found.missing];
  if (!faults.length) return { title: "The checker found no fault", tone: "good", detail };
  return {
    title: `The checker found ${count(faults.length, "fault")}`,
    tone: "warn",
    quote: faults.join("; "),
    detail,
  };
}

function routeStep({ seq, type, tier, reason }, { events }) {
  const before = events.findLast((other) => other.type === type && other.seq < seq);
  const detail = `Reason: ${spaced(reason)}`;
  if (!before) return { title: `Routed to the ${tier} tier`, detail };
  return before.tier !== tier && { title: `Switched to the ${tier} tier`, tone: "turn", detail };
}
