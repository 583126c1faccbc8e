import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, dotted, duration, number } from "../lib/format.js";
import { href } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { aside, badge, empty, facts, link, loaded, section, table } from "../lib/widgets.js";

const DAYS = 30;

const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);
const sum = (rows) => rows.reduce((total, { input, output }) => total + input + output, 0);

export async function readUsage(scope) {
  const { usage: rows } = await get(scope, `v1/usage?first=${daysAgo(DAYS - 1)}`);
  return { rows, total: sum(rows), today: sum(rows.filter(({ day }) => day === daysAgo(0))) };
}

export function budget(used, limit) {
  if (limit == null) return number(used);
  return [
    `${number(used)} of ${number(limit)}`,
    aside(
      used >= limit
        ? badge("bad", "Used up")
        : h("progress", { max: limit, value: used, "aria-label": "Share of today's budget" }),
    ),
  ];
}

export function limits({ max_running_turns: turns, messages_per_minute: rate, tokens_per_day: tokens }) {
  return (
    dotted(
      turns && `${count(turns, "turn")} at once`,
      rate && `${count(rate, "message")} a minute`,
      tokens != null && `${count(tokens, "token")} a day`,
    ) || "None"
  );
}

/** The admin sees the named tenant with its settings. A tenant sees its own usage. */
export function createUsage(scope, name) {
  const watched = watch(scope, 5000, async () => ({
    tenant: name && (await get(scope, path`v1/tenants/${name}`)),
    usage: await readUsage(name ? { ...scope, tenant: name } : scope),
  }));
  return () =>
    h(
      "div.column",
      null,
      name && link(href({ view: "tenants" }), "‹ Tenants"),
      h("h1", null, name ?? "Usage"),
      loaded(watched, ({ tenant, usage }) => [
        h(
          "div.card",
          null,
          facts({
            "Tokens today": budget(usage.today, tenant?.tokens_per_day),
            "Last 30 days": number(usage.total),
            ...(tenant && settings(tenant)),
          }),
        ),
        section("Tokens by day (UTC)", null, byDay(usage.rows)),
      ]),
    );
}

function settings(tenant) {
  return {
    Limits: limits(tenant),
    Agents: tenant.id === "default" ? "All" : tenant.agents.join(", "),
    Retention: tenant.retention && duration(tenant.retention),
    Keys: tenant.keys.map(({ id }) => id).join(", "),
    "Defined in": tenant.configured && "The configuration",
  };
}

function byDay(rows) {
  if (!rows.length) return empty(`No tokens were used in the last ${DAYS} days.`);
  return table(
    rows.toSorted((a, b) => b.day.localeCompare(a.day)),
    ({ day, model }) => `${day}/${model}`,
    {
      Day: ({ day }) => day,
      Model: ({ model }) => model,
      "Input#": ({ input }) => number(input),
      "Of that, cached#": ({ cached_input: cached }) => number(cached),
      "Output#": ({ output }) => number(output),
    },
  );
}
