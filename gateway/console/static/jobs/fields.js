// A job as a form's values, and back.
import { FieldError } from "../lib/form.js";
import { instant, isZone, knownZone, OWN_ZONE, wallTime } from "../lib/zones.js";

const SESSION_NAME = /^[\w.:@-]{1,200}$/;

export const NEW_JOB = {
  ...valuesOf({}),
  kind: "cron",
  "schedule.cron": "0 9 * * 1-5",
  "schedule.timezone": OWN_ZONE,
};

export function valuesOf({ schedule, trigger, deliver, schema, ...job }) {
  const { cron, every, at, timezone = "UTC" } = schedule ?? {};
  return {
    prompt: job.prompt ?? "",
    kind: ["cron", "every", "at"].find((kind) => schedule?.[kind] != null) ?? "",
    "schedule.cron": cron,
    "schedule.every": every?.toString(),
    "schedule.at": Date.parse(at) ? wallTime(at, knownZone(timezone)) : "",
    "schedule.timezone": schedule ? timezone : OWN_ZONE,
    catch_up: job.catch_up ?? "once",
    jitter: job.jitter?.toString(),
    "trigger.scheme": trigger?.scheme ?? "",
    agent: job.agent ?? "",
    session: job.session,
    "deliver.channel": deliver?.channel ?? "",
    "deliver.to": deliver?.to,
    schema: schema && JSON.stringify(schema, null, 2),
    timeout: job.timeout?.toString(),
    approval_timeout: job.approval_timeout?.toString(),
  };
}

/** Each gives one field of a job, or undefined for its default. */
const READERS = {
  prompt({ prompt }) {
    if (!prompt.trim()) throw new FieldError("prompt", "say what the agent is to do");
    return prompt;
  },
  schedule: scheduleOf,
  catch_up: (values) => values.catch_up,
  jitter: ({ jitter }) => duration(jitter),
  trigger: ({ "trigger.scheme": scheme, "trigger.secret": secret }) =>
    scheme ? { scheme, secret: given(secret) } : undefined,
  agent: ({ agent }) => given(agent),
  session({ session }) {
    if (given(session) && !SESSION_NAME.test(given(session)))
      throw new FieldError("session", "a name is up to 200 of A-Z a-z 0-9 . _ : @ -");
    return given(session);
  },
  deliver: ({ "deliver.channel": channel, "deliver.to": to }) =>
    channel ? { channel, to: given(to) } : undefined,
  schema({ schema }) {
    try {
      return given(schema) && JSON.parse(schema);
    } catch (error) {
      throw new FieldError("schema", `this is not JSON (${error.message})`);
    }
  },
  timeout: ({ timeout }) => duration(timeout),
  approval_timeout: (values) => duration(values.approval_timeout),
};

/** The fields of a job that `values` give. With `before`, only those that were changed since. */
export function jobOf(values, before) {
  const names = Object.keys({ ...before, ...values });
  const changed = names.filter((name) => (values[name] ?? "") !== (before?.[name] ?? ""));
  const fields = changed.map((name) => (name === "kind" ? "schedule" : name.split(".")[0]));
  const readers = Object.entries(READERS).filter(([field]) => !before || fields.includes(field));
  return Object.fromEntries(readers.map(([field, read]) => [field, read(values)]));
}

export function scheduleOf({ kind, ...values }) {
  if (!kind) return undefined;
  const [text, timezone] = [given(values[`schedule.${kind}`]), given(values["schedule.timezone"]) ?? "UTC"];
  const wanted = { cron: "an expression", every: "an interval", at: "a day and a time" }[kind];
  if (!text) throw new FieldError(`schedule.${kind}`, `give ${wanted}`);
  if (kind !== "at") return { [kind]: kind === "every" ? duration(text) : text, timezone };
  if (!isZone(timezone)) throw new FieldError("schedule.timezone", "choose a time zone from the list");
  return { at: instant(text, timezone), timezone };
}

function given(text) {
  return text?.trim() || undefined;
}

function duration(text) {
  return /^\d{1,15}(\.\d+)?$/.test(given(text)) ? Number(text) : given(text);
}
