// A job's schedule and state, in words.
import { get } from "../lib/api.js";
import { count, relative, sentence } from "../lib/format.js";
import { watch } from "../lib/watch.js";
import { aside, badge, code } from "../lib/widgets.js";
import { zonedTime } from "../lib/zones.js";

export const SCHEMES = { github: "GitHub", standard: "Standard Webhooks" };

export const span = (value) => (typeof value === "number" ? `${value} s` : value);
export const destination = ({ channel, to }) => (to ? `${channel}, to ${to}` : channel);

/** Undefined, and so the reader's, for a job that names none and needs none. */
export const zoneOf = ({ schedule: times }) => times?.timezone ?? (times?.cron && "UTC");

export function nextRun(job) {
  return !job.paused && job.next_due && [relative(job.next_due), aside(zonedTime(job.next_due, zoneOf(job)))];
}

export function schedule(job) {
  if (!job.schedule) return job.trigger ? "For each event" : "On request";
  const { cron, every, at } = job.schedule;
  if (cron) return [code(cron), aside(zoneOf(job))];
  // The server reads forms of a time that a browser does not.
  if (at) return ["Once", aside(Date.parse(at) ? zonedTime(at, zoneOf(job)) : at)];
  return `Every ${span(every)}`;
}

/** The destinations that are failing now. A job knows only that its delivery is pending. */
export function watchFailingDestinations(scope) {
  return watch(scope, 10_000, async () => {
    const { problems } = await get(scope, "v1/health");
    return problems.filter(({ kind, severity }) => kind === "delivery" && severity === "failing");
  });
}

export function jobState(job, failingDestinations = []) {
  const { failures, queued } = job;
  const [tone, words] = activity(job);
  const unsent = whyUndelivered(job, failingDestinations);
  return [
    badge(unsent && tone === "good" ? "idle" : tone, words),
    failures > 0 && aside(`${count(failures, "failure")} in a row`),
    queued > 0 && aside(`${count(queued, "event")} waiting`),
    unsent && [aside(badge("bad", "Not delivered")), aside(sentence(unsent))],
  ];
}

function activity({ paused, failures, trigger, schedule: times, next_due: due, last_run: last }) {
  if (last?.status === "running") return ["live", paused ? "Running, then paused" : "Running"];
  if (paused) return [failures ? "bad" : "quiet", "Paused"];
  const isOver = times && !due && !trigger;
  if (failures) return ["bad", isOver ? "Failed" : "Failing"];
  if (!isOver) return ["good", due ? "Scheduled" : "Ready"];
  if (last?.status === "missed") return ["warn", "Missed"];
  // Saving or resuming a job clears its count of failures.
  return !last || last.status === "completed" ? ["idle", "Done"] : ["bad", "Failed"];
}

function whyUndelivered({ deliver, last_run: last }, failingDestinations) {
  const failing = failingDestinations.find(({ name, to }) => name === deliver?.channel && to === deliver.to);
  if (failing) return failing.cause;
  return { failed: "its last result was given up", uncertain: "its last result may be lost" }[last?.delivery];
}
