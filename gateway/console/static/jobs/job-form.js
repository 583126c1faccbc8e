import { get, path, post, put } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { createForm } from "../lib/form.js";
import { watch } from "../lib/watch.js";
import { problem } from "../lib/widgets.js";
import { jobOf, NEW_JOB, valuesOf } from "./fields.js";
import { createPreview } from "./preview.js";
import { SCHEMES } from "./state.js";

const KINDS = { cron: "By a cron expression", every: "At an interval", at: "Once", "": "No schedule" };
const TIMES = {
  cron: { label: "Cron expression", help: "Minute, hour, day, month and weekday, or @daily and its kin." },
  every: { label: "Interval", help: "Such as 90s, 1h30m or 7d." },
  at: { label: "Day and time", type: "datetime-local", max: "8999-12-31T23:59" },
};
const CATCH_UP = { once: "Run once, late", skip: "Skip what was missed" };
const SECRETS = {
  github: "At least 16 characters, as in the webhook's settings on GitHub.",
  standard: "It is whsec_ and then a key in base64.",
};
const ZONES = [...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")])];

/** For a new job if `job` is null. `close` gets the job that was saved, or nothing. */
export function createJobForm(scope, job, close) {
  const initial = job ? valuesOf(job) : NEW_JOB;
  const preview = createPreview(scope);
  const choices = watch(scope, 30_000, async () => {
    const [{ agents }, { channels }] = await Promise.all([get(scope, "v1/me"), get(scope, "v1/channels")]);
    const own = channels.filter(({ tenant }) => tenant === scope.tenant);
    return { agents, channels: own.map(({ name }) => name) };
  });

  const create = (values) => post(scope, "v1/jobs", { name: values.name?.trim() ?? "", ...jobOf(values) });

  /** What was not touched stays as the server has it now, whether or not the form shows it. */
  async function change(values) {
    const [url, changes] = [path`v1/jobs/${job.name}`, jobOf(values, initial)];
    const { name, next_due, failures, queued, last_run, configured, ...saved } = await get(scope, url);
    return put(scope, url, { ...saved, ...changes });
  }

  async function submit(values) {
    const saved = await (job ? change : create)(values);
    if (!scope.signal.aborted) close(saved);
  }

  const form = createForm({
    title: job ? "Edit the job" : "New job",
    verb: job ? "Save" : "Create",
    initial,
    submit,
    cancel: () => close(),
    fields: (values) => [
      !job && { name: "name", label: "Name" },
      { name: "prompt", label: "Prompt", kind: "prose" },
      ...scheduleFields(values, preview),
      ...triggerFields(values, initial),
      ...runFields(values, choices.data),
    ],
  });
  const zones = ZONES.map((zone) => h("option", null, zone));
  return () => h("div.job-form", null, problem(choices.error), form(), h("datalist", { id: "zones" }, zones));
}

const choice = (name, label, options) => ({ name, label, kind: "choice", half: "left", options });

function scheduleFields(values, preview) {
  const kind = choice("kind", "Schedule", Object.entries(KINDS));
  if (!values.kind) return [{ ...kind, help: "It runs only for events, and on request." }];
  return [
    kind,
    { name: `schedule.${values.kind}`, half: "right", ...TIMES[values.kind] },
    { name: "schedule.timezone", label: "Time zone", list: "zones", below: preview(values) },
    choice("catch_up", "After an outage", Object.entries(CATCH_UP)),
    {
      name: "jitter",
      label: "Jitter",
      half: "right",
      placeholder: "None",
      help: "A run starts up to this much later.",
    },
  ];
}

function triggerFields({ "trigger.scheme": scheme }, initial) {
  const isKept = scheme === initial["trigger.scheme"];
  return [
    {
      ...choice("trigger.scheme", "Trigger", [["", "None"], ...Object.entries(SCHEMES)]),
      help: "Each signed request is a run.",
    },
    scheme && {
      name: "trigger.secret",
      label: "Secret",
      half: "right",
      kind: "secret",
      help: `${isKept ? "Leave it empty to keep the stored one. " : ""}${SECRETS[scheme]}`,
    },
  ];
}

function runFields(values, { agents = [], channels = [] } = {}) {
  // The chosen one is listed even if it has gone, or the menu would show another.
  const menu = (name, label, none, names) => {
    const listed = [...new Set([...names, values[name]])].filter(Boolean);
    return choice(name, label, [["", none], ...listed.map((one) => [one, one])]);
  };
  return [
    menu("agent", "Agent", "The default", agents),
    { name: "session", label: "Session", half: "right", placeholder: "A fresh one for each run" },
    menu("deliver.channel", "Deliver to", "Nowhere", channels),
    values["deliver.channel"] && {
      name: "deliver.to",
      label: "Chat",
      half: "right",
      help: "A webhook needs none.",
    },
    {
      name: "timeout",
      label: "Timeout",
      half: "left",
      placeholder: "None",
      help: "Stops a run after, say, 10m.",
    },
    {
      name: "approval_timeout",
      label: "Wait for an approval",
      half: "right",
      placeholder: "Deny at once",
      help: "How long a call may wait, such as 1h.",
    },
    {
      name: "schema",
      label: "Schema",
      kind: "code",
      help: "A JSON Schema that each answer must fit, if any.",
    },
  ];
}
