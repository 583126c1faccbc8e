// Each of a tenant's limits, with what is used of it.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, excerpt } from "../lib/format.js";
import { limitFormat, limitName, NEARLY_USED } from "../lib/limits.js";
import { href } from "../lib/route.js";
import { aside, badge, empty, link, table } from "../lib/widgets.js";
import { dayName, lastDays } from "./periods.js";
import { ranked, readUsage } from "./report.js";

/** Adds today's highest spender to a sender's limit, which a report gives only as set. */
export async function withTopSender(scope, limits) {
  const { limit } = limits.sender_spend_per_day ?? {};
  if (limit === undefined) return limits;
  const senders = ranked((await readUsage(scope, { ...lastDays(1), by: "sender" })).usage, "sender");
  const reached = senders.filter(({ total }) => total.cost >= limit).length;
  const [top] = senders;
  return {
    ...limits,
    sender_spend_per_day: { limit, used: top?.total.cost ?? 0, sender: top?.name, reached },
  };
}

export async function withRunningTurns(scope, limits) {
  if (!limits.max_running_turns) return limits;
  const { counts } = await get(scope, "v1/health");
  return { ...limits, max_running_turns: { ...limits.max_running_turns, used: counts.running } };
}

export function limitTable(limits) {
  const rows = Object.entries(limits).map(([name, view]) => ({ name, label: limitName(name), ...view }));
  if (!rows.length) return empty("No limit is set.");
  return table(rows, ({ name }) => name, {
    Limit: ({ label }) => label,
    Used: use,
    State: state,
    Renews: ({ name, renews_on: day }) =>
      day ? `${dayName(day)}, 00:00 UTC` : name.endsWith("_day") && "At 00:00 UTC",
  });
}

function use({ name, limit, used, sender, reached }) {
  const show = limitFormat(name);
  if (used === undefined) return `At most ${show(limit)}`;
  return [
    `${show(used)} of ${show(limit)}`,
    sender &&
      aside(
        "Most today: ",
        link(href({ view: "people", name: sender }), h("bdi", null, excerpt(sender, 32))),
      ),
    reached > 0 && aside(`Reached by ${count(reached, "sender")}`),
  ];
}

function state({ name, label, limit, used }) {
  if (used === undefined) return null;
  const isBudget = name !== "max_running_turns";
  if (used >= limit) return isBudget ? badge("bad", "Used up") : badge("wait", "Further turns wait");
  return [
    h("progress", { max: limit, value: used, "aria-label": label }),
    isBudget && used >= NEARLY_USED * limit && aside(badge("warn", "Nearly used up")),
  ];
}
