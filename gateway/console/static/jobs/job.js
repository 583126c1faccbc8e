import { deliveryState } from "../health/deliveries.js";
import { get, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { href } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import {
  action,
  ago,
  aside,
  badge,
  code,
  empty,
  facts,
  link,
  loaded,
  section,
  table,
  time,
} from "../lib/widgets.js";
import { plain } from "../lib/words.js";

const RUN_TONES = { completed: "good", running: "live", pending: "wait", skipped: "quiet", missed: "warn" };
const SCHEMES = { github: "GitHub", standard: "Standard Webhooks" };

const span = (value) => (typeof value === "number" ? `${value} s` : value);
export const destination = ({ channel, to }) => (to ? `${channel}, to ${to}` : channel);
export const nextRun = ({ paused, next_due: due }) => !paused && due && [ago(due), aside(time(due))];

export function schedule({ schedule: times, trigger }) {
  if (!times) return trigger ? "For each event" : "On request";
  const { cron, timezone = "UTC", every, at } = times;
  if (cron) return [code(cron), aside(timezone)];
  return every ? `Every ${span(every)}` : `Once, at ${at}`;
}

export function jobState({ paused, failures, queued, trigger, schedule: times, next_due: due }) {
  const notes = [
    failures > 0 && aside(`${count(failures, "failure")} in a row`),
    queued > 0 && aside(`${count(queued, "event")} waiting`),
  ];
  if (paused) return [badge(failures ? "bad" : "quiet", "Paused"), notes];
  if (failures) return [badge("warn", "Failing"), notes];
  if (due) return [badge("good", "Scheduled"), notes];
  return [times && !trigger ? badge("idle", "Done") : badge("good", "Ready"), notes];
}

export function createJob(scope, name) {
  const watched = watch(scope, 2000, async () => ({
    job: await get(scope, path`v1/jobs/${name}`),
    ...(await get(scope, path`v1/jobs/${name}/runs`)),
  }));
  const order = (verb) => () => post(scope, path`v1/jobs/${name}/${verb}`).finally(watched.refresh);
  const controls = ({ paused }) =>
    h(
      "div.buttons",
      null,
      paused ? action("Resume", order("resume")) : action("Pause", order("pause")),
      action("Run now", order("runs"), { class: "primary" }),
    );
  return () =>
    h(
      "div.column",
      null,
      link(href({ view: "jobs" }), "‹ Jobs and deliveries"),
      h("header", null, h("h1", null, name), watched.data && controls(watched.data.job)),
      loaded(watched, ({ job, runs }) => [definition(job), section("Runs", null, runList(runs))]),
    );
}

function definition(job) {
  return h(
    "div.card",
    null,
    facts({
      State: jobState(job),
      Schedule: schedule(job),
      "Next run": nextRun(job),
      Trigger: job.trigger && SCHEMES[job.trigger.scheme],
      Agent: job.agent,
      Session: job.session && link(href({ name: job.session }), job.session),
      "Delivers to": job.deliver && destination(job.deliver),
      Timeout: span(job.timeout),
      "Defined in": job.configured && "The configuration",
      Prompt: h("p.prompt", { dir: "auto" }, job.prompt),
    }),
  );
}

function runList(runs) {
  if (!runs.length) return empty("It has not run yet.");
  return table(runs.toReversed(), ({ due }) => due, {
    Due: ({ due, id }) => [time(due), id && aside(code(id))],
    Outcome: ({ status, exit_reason: reason, can_complete: canComplete }) => [
      status === "completed" && canComplete === false
        ? badge("warn", "Incomplete")
        : badge(RUN_TONES[status] ?? "bad", plain(status)),
      reason && reason !== "answered" && aside(code(reason)),
      status === "skipped" && !reason && aside("The run before it was still at work"),
    ],
    Delivery: ({ delivery }) => delivery && deliveryState(delivery),
    Session: ({ session }) => session && link(href({ name: session }), session),
  });
}
