// Which plots a report gets, and what their series are.
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { daysOf } from "./periods.js";
import { NAMED_SERIES, patterns, plot } from "./plot.js";
import { byDay, MEASURES, totalOf } from "./report.js";

/** Sums of dollars differ by less than this only through rounding. */
const NOTHING = 1e-10;

/**
 * `totals` are rows by day, and `groups` the ranked parts of them. What is in no group is called `rest`.
 * `limits` has a daily one for each measure that has one.
 */
export function dailyPlots({ period, totals, groups = [], by, rest, limits }) {
  const days = daysOf(period);
  const others = groups.slice(NAMED_SERIES);
  const parts = [
    ...groups.slice(0, NAMED_SERIES).map(({ name, rows }, mark) => ({ name, mark, rows })),
    { name: count(others.length, `other ${by}`), mark: "others", rows: others.flatMap(({ rows }) => rows) },
  ];

  function daily(title, measure, unit) {
    const series = parts.map(({ rows, ...part }) => ({
      ...part,
      values: byDay(rows, days, MEASURES[measure]),
    }));
    const left = byDay(totals, days, MEASURES[measure])
      .map((total, index) => series.reduce((still, { values }) => still - values[index], total))
      .map((value) => (value > NOTHING ? value : 0));
    series.push({
      name: rest,
      mark: series.some(({ values }) => values.some(Boolean)) ? "rest" : 0,
      values: left,
    });
    return { title, days, series, unit, show: MEASURES[measure].show, limit: limits[measure] };
  }

  const { cost, unpriced_tokens: unpriced } = totalOf(totals);
  return [
    cost !== undefined && daily("Spending by day", "cost", "$"),
    (unpriced > 0 || limits.tokens !== undefined) && daily("Tokens by day", "tokens"),
    daily("Turns by day", "turns"),
  ];
}

export function monthPlot(month, totals, limit) {
  const days = daysOf(month);
  let spent = 0;
  const values = byDay(totals, days, MEASURES.cost).map((cost) => (spent += cost));
  const series = [{ name: "Spent since the 1st", mark: "rest", values }];
  return { title: "This month so far", days, series, unit: "$", show: MEASURES.cost.show, limit };
}

export const plots = (described) => [patterns(), h("div.plots", null, described.filter(Boolean).map(plot))];
