// Reads usage, and adds it up.
import { get } from "../lib/api.js";
import { dollars, number } from "../lib/format.js";

export const MAX_ROWS = 20_000;

export const MEASURES = {
  cost: { of: (row) => row.cost ?? 0, show: dollars },
  tokens: { of: (row) => row.input + row.output, show: number },
  turns: { of: (row) => row.turns ?? 0, show: number },
};

export const usageUrl = (query) => `v1/usage?${new URLSearchParams(query)}`;

/** Past MAX_ROWS the latest days are kept, and `usage` is whole only after the day `cutAt`. */
export async function readUsage(scope, query) {
  const report = await get(scope, usageUrl(query));
  if (!report.next) return report;
  const usage = [];
  for (const { day } of report.days.toReversed()) {
    for (let after = ""; after !== null;) {
      if (usage.length >= MAX_ROWS) return { ...report, usage, cutAt: day };
      const page = await get(scope, usageUrl({ ...query, first: day, last: day, after }));
      usage.push(...page.usage);
      after = page.next;
    }
  }
  return { ...report, usage };
}

export function totalOf(rows) {
  const sum = (of) => rows.reduce((total, row) => total + of(row), 0);
  return {
    input: sum((row) => row.input),
    cached_input: sum((row) => row.cached_input),
    output: sum((row) => row.output),
    cost: rows.some((row) => row.cost !== undefined) ? sum(MEASURES.cost.of) : undefined,
    unpriced_tokens: sum((row) => row.unpriced_tokens),
    turns: sum(MEASURES.turns.of),
  };
}

/** `{name, rows, total}` for each agent, sender or model. Who spent most comes first. */
export function ranked(rows, by) {
  const more = ({ of }, a, b) => of(b.total) - of(a.total);
  return [...Map.groupBy(rows, (row) => row[by])]
    .map(([name, own]) => ({ name, rows: own, total: totalOf(own) }))
    .sort((a, b) => more(MEASURES.cost, a, b) || more(MEASURES.tokens, a, b) || more(MEASURES.turns, a, b));
}

export function byDay(rows, days, { of }) {
  const sums = new Map();
  for (const row of rows) sums.set(row.day, (sums.get(row.day) ?? 0) + of(row));
  return days.map((day) => sums.get(day) ?? 0);
}

/** A cost that leaves out tokens with no price says so. */
export function costOf({ cost, unpriced_tokens: unpriced }) {
  if (cost === undefined) return unpriced ? "Unknown" : dollars(0);
  return dollars(cost) + (unpriced ? " and more" : "");
}
