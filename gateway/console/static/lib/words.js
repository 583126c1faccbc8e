// The API's values in plain words. A value that is not known here is shown as it came.
import { capital, spaced } from "./format.js";

const SOURCES = {
  user_stop: "Stopped by the user",
  user_message: "Interrupted by a new message",
  turn_liveness_watchdog: "Stopped by the liveness watchdog",
  gateway_inactivity_watchdog: "Stopped by the inactivity watchdog",
  cron_inactivity_watchdog: "Stopped by the watchdog for scheduled runs",
  cron_timeout: "Stopped by its job's timeout",
  turn_lease_lost: "Lost its node too often",
  gateway_shutdown: "Stopped by a shutdown",
  caller_gone: "Stopped, since its client went away",
  parent_failed: "Stopped with its parent",
};
const FAILURES = {
  provider_error: "The model failed",
  engine_error: "The agent failed",
  max_steps: "Reached its step limit",
  repeated_tool_failure: "A tool kept failing",
  hook_error: "A hook failed",
  budget_exhausted: "The budget is used up",
  context_overflow: "Too long for the model",
  internal_error: "The gateway failed",
};
const TOOL_OUTCOMES = {
  ok: ["good", "Succeeded"],
  error: ["bad", "Failed"],
  denied: ["quiet", "Denied"],
  cancelled: ["quiet", "Cancelled"],
  yielded_to_background: ["quiet", "Moved to the background"],
  unknown: ["warn", "Outcome unknown"],
};
const APPLIED = { turn: "Began the turn", steer: "Steered the turn", redirect: "Redirected the turn" };
const DROPPED = {
  user_stop: "the user stopped the session",
  withdrawn: "it was withdrawn",
  object_lost: "the object store has lost it",
};

export const plain = (value) => capital(spaced(value));
export const applied = (how) => APPLIED[how] ?? `Applied as ${how}`;
export const dropped = (reason) => `Dropped: ${DROPPED[reason] ?? `its parent was stopped (${reason})`}`;
export const failure = (reason) => FAILURES[reason];
export const toolOutcome = (status) => TOOL_OUTCOMES[status] ?? ["quiet", plain(status)];

/** The tone and the headline of a `turn.ended`. */
export function ending({ status, source, exit_reason: reason, can_complete: canComplete, notice }) {
  if (source)
    return [source.startsWith("user_") ? "quiet" : "bad", SOURCES[source] ?? `Stopped by ${source}`];
  if (status === "terminated") return ["warn", "Ended by a hook"];
  if (status !== "completed") return ["bad", failure(reason) ?? plain(status)];
  if (canComplete === false) return ["warn", "Answered, but incomplete"];
  return notice ? ["warn", "No whole answer"] : ["good", "Completed"];
}

/** The same for a cause, as usage counts endings. */
export function endingBy(cause) {
  if (cause in SOURCES) return ending({ source: cause });
  return ending({ status: cause === "answered" ? "completed" : cause, exit_reason: cause });
}

/** What the ending's notice adds to its headline. */
export function cause(ended) {
  const headline = ending(ended)[1];
  const notice = (ended.notice ?? "").replace(` (${ended.source})`, "");
  if (notice === `${headline}.`) return "";
  const lead = [", ", ": ", " with "].find((joint) => notice.startsWith(headline + joint));
  return lead ? capital(notice.slice(headline.length + lead.length)) : notice;
}

export const endedBadly = (ended) => ["bad", "warn"].includes(ending(ended)[0]);

export function verdict({ approved, reason }) {
  if (reason === "answered") return approved ? "Approved" : "Denied";
  return reason === "expired" ? "Approval expired" : "Approval closed with its call";
}

export function sessionState({ state, approvals, processes, last_ending: last }) {
  if (approvals.length) return ["warn", "Needs approval"];
  if (state === "idle" && processes) return ["live", "Process running"];
  if (state === "idle" && last && last.status !== "completed")
    return [ending(last)[0], last.source === "user_stop" ? "Stopped" : plain(last.status)];
  if (state === "idle" && last?.incomplete) return ["warn", "Incomplete"];
  return { running: ["live", "Running"], waiting: ["wait", "Waiting"] }[state] ?? ["idle", plain(state)];
}
