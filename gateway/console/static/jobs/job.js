import { deliveryState } from "../health/deliveries.js";
import { get, path, post, remove } from "../lib/api.js";
import { confirmed } from "../lib/confirm.js";
import { focusOn, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { go, href } from "../lib/route.js";
import { slot, watch } from "../lib/watch.js";
import { action, aside, badge, code, empty, facts, link, loaded, section, table } from "../lib/widgets.js";
import { failure, plain } from "../lib/words.js";
import { zonedTime } from "../lib/zones.js";
import { createJobForm } from "./job-form.js";
import {
  destination,
  jobState,
  nextRun,
  schedule,
  SCHEMES,
  span,
  watchFailingDestinations,
  zoneOf,
} from "./state.js";

const RUN_TONES = { completed: "good", running: "live", pending: "wait", skipped: "quiet", missed: "warn" };

export function createJob(scope, name) {
  const url = path`v1/jobs/${name}`;
  const watched = watch(scope, 2000, async () => ({
    job: await get(scope, url),
    ...(await get(scope, `${url}/runs`)),
  }));
  const failing = watchFailingDestinations(scope);
  const editor = slot(scope);
  let isEditing = false;

  const order = (verb) => () => post(scope, `${url}/${verb}`).finally(watched.refresh);

  function closeForm(saved) {
    isEditing = false;
    if (saved) watched.data.job = saved;
    watched.refresh();
    focusOn("#edit-job");
  }

  async function erase() {
    const { queued } = watched.data.job;
    const events = queued ? `, and its ${count(queued, "waiting event")}` : "";
    if (!(await confirmed(`Delete the job ${name}, with its notes and its list of runs${events}?`, "Delete")))
      return;
    await remove(scope, url);
    if (!scope.signal.aborted) go({ view: "jobs" });
  }

  const controls = ({ paused, configured }) =>
    h(
      "div.buttons",
      null,
      !configured && [
        action("Delete", erase, { class: "danger" }),
        action("Edit", () => (isEditing = true), { id: "edit-job", harmless: true }),
      ],
      paused ? action("Resume", order("resume")) : action("Pause", order("pause")),
      action("Run now", order("runs"), { class: "primary" }),
    );

  const details = ({ job, runs }) => [
    definition(job, failing.data, scope.tenant),
    section("Runs", null, runList(runs, zoneOf(job))),
  ];

  return () => {
    const form = editor(isEditing, (inner) => isEditing && createJobForm(inner, watched.data.job, closeForm));
    return h(
      "div.column.job",
      null,
      link(href({ view: "jobs" }), "‹ Jobs and deliveries"),
      h("header", null, h("h1", null, name), watched.data && !form && controls(watched.data.job)),
      form ? form() : loaded(watched, details),
    );
  };
}

function definition(job, failingDestinations, tenant) {
  const hook = new URL(path`hooks/${tenant}/${job.name}`, location).href;
  const long = (tag, label, text) =>
    h(`${tag}.prompt`, { dir: "auto", tabindex: 0, role: "group", "aria-label": label }, text);
  return h(
    "div.card",
    null,
    facts({
      State: h("div.job-state", null, jobState(job, failingDestinations)),
      Schedule: schedule(job),
      "Next run": nextRun(job),
      "After an outage": job.catch_up === "skip" && "Skip what was missed",
      Jitter: job.jitter && span(job.jitter),
      Trigger: job.trigger && [SCHEMES[job.trigger.scheme], aside(code(hook))],
      Agent: job.agent,
      Session: job.session && link(href({ name: job.session }), job.session),
      "Delivers to": job.deliver && destination(job.deliver),
      Timeout: span(job.timeout),
      "Approvals wait": job.approval_timeout && span(job.approval_timeout),
      "Defined in": job.configured && "The configuration, and only there can it be changed",
      Prompt: long("p", "Prompt", job.prompt),
      Schema: job.schema && long("pre", "Schema", JSON.stringify(job.schema, null, 2)),
    }),
  );
}

function runList(runs, zone) {
  if (!runs.length) return empty("It has not run yet.");
  return table(runs.toReversed(), ({ due }) => due, {
    Due: ({ due, id }) => [zonedTime(due, zone), id && aside(code(id))],
    Outcome: ({ status, exit_reason: reason, can_complete: canComplete }) => [
      status === "completed" && canComplete === false
        ? badge("warn", "Incomplete")
        : badge(RUN_TONES[status] ?? "bad", plain(status)),
      reason && reason !== "answered" && aside(failure(reason) ?? code(reason)),
      status === "skipped" && !reason && aside("The run before it was still at work"),
    ],
    Delivery: ({ delivery }) => delivery && deliveryState(delivery),
    Session: ({ session }) => session && link(href({ name: session }), session),
  });
}
