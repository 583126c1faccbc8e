// A tenant's limits: in words, and as the fields of a form.
import { get } from "../lib/api.js";
import { FieldError, numberIn } from "../lib/form.js";
import { count, dollars, dotted, number } from "../lib/format.js";
import { limitFormat, limitName } from "../lib/limits.js";
import { KIND_NAMES } from "../lib/names.js";
import { facts } from "../lib/widgets.js";

const money = (per) => ({ unit: " ($)", brief: (n) => `${dollars(n)} ${per}` });
const whole = (noun, per, least = 1) => ({
  rule: { isWhole: true, least },
  brief: (n) => `${count(n, noun)} ${per}`,
});

const AMOUNTS = Object.entries({
  spend_per_day: money("a day"),
  spend_per_month: money("a month"),
  tokens_per_day: whole("token", "a day", 0),
  max_running_turns: whole("turn", "at once"),
  messages_per_minute: whole("message", "a minute"),
  sender_messages_per_minute: whole("message", "a minute for each sender"),
  sender_spend_per_day: money("a day for each sender"),
});
const UNITS = Object.entries({ d: 86_400, h: 3600, m: 60 });

/** The tenant "default" may use them all. */
export const operatorsAgents = async (scope) => (await get(scope, "v1/tenants/default")).agents;

export function limitsInBrief(tenant) {
  return dotted(...AMOUNTS.map(([name, { brief }]) => tenant[name] != null && brief(tenant[name]))) || "None";
}

export function limitFacts(tenant) {
  const amounts = AMOUNTS.map(([name]) => [
    limitName(name),
    tenant[name] != null && limitFormat(name)(tenant[name]),
  ]);
  return facts({
    Amounts: amounts.every(([, shown]) => !shown) && "No limit",
    ...Object.fromEntries(amounts),
    "Idle sessions are erased after": tenant.retention && asDuration(tenant.retention),
    Agents: tenant.agents.join(", ") || "None",
    "May define": tenant.may_define.map((kind) => KIND_NAMES[kind]).join(", ") || "Nothing",
    Hosts: tenant.hosts.join(", ") || (tenant.may_define.length > 0 && "None"),
  });
}

export function limitFields(agents) {
  return [
    ...AMOUNTS.map(([name, { unit = "" }]) => ({
      name,
      label: limitName(name) + unit,
      kind: "number",
      placeholder: "No limit",
    })),
    {
      name: "retention",
      label: "Erase idle sessions after",
      kind: "number",
      inputmode: "text",
      placeholder: "As the daemon does",
      help: "Such as 12h or 30d.",
    },
    {
      name: "agents",
      label: "Your agents that it may use",
      kind: "checks",
      options: agents.map((name) => [name, name]),
    },
    {
      name: "may_define",
      label: "It may define its own",
      kind: "checks",
      options: Object.entries(KIND_NAMES),
    },
    {
      name: "hosts",
      label: "Hosts",
      kind: "code",
      rows: 3,
      help: "Where its own definitions may connect. One to a line, such as api.openai.com, *.acme.com or 10.0.0.5:8000.",
    },
  ];
}

export function valuesOf(tenant) {
  return {
    ...Object.fromEntries(AMOUNTS.map(([name]) => [name, String(tenant[name] ?? "")])),
    retention: tenant.retention ? asDuration(tenant.retention) : "",
    agents: tenant.agents,
    may_define: tenant.may_define,
    hosts: tenant.hosts.join("\n"),
  };
}

export function limitsIn(values) {
  const { retention = "", agents, may_define = [], hosts = "" } = values;
  // The daemon would take "30" for seconds, and erase nearly every session at once.
  if (/^[\d.]+$/.test(retention.trim())) throw new FieldError("retention", "give it a unit, as in 30d");
  return {
    ...Object.fromEntries(
      AMOUNTS.map(([name, { rule }]) => [name, numberIn(name, values[name], rule) ?? null]),
    ),
    retention: retention.trim() || null,
    agents,
    may_define,
    hosts: hosts.split(/[\s,]+/).filter(Boolean),
  };
}

function asDuration(seconds) {
  const [unit, length] = UNITS.find(([, length]) => seconds % length === 0) ?? ["s", 1];
  return `${seconds / length}${unit}`;
}
