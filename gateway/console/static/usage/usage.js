import { download, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { keepInTab, keptInTab } from "../lib/key.js";
import { slot, watch } from "../lib/watch.js";
import { action, empty, loaded, section, select } from "../lib/widgets.js";
import { plain } from "../lib/words.js";
import { limitTable, withRunningTurns, withTopSender } from "./limits.js";
import { dayName, PERIODS, thisMonth } from "./periods.js";
import { dailyPlots, monthPlot, plots } from "./plots.js";
import { ranked, readUsage, totalOf, usageUrl } from "./report.js";
import { endingsTable, rankingTable, totalsOf } from "./tables.js";

/** By grouping, what to call the usage that is in none of its groups. */
const RESTS = { agent: "Not recorded", sender: "No sender", model: "All models" };

export function createUsage(scope) {
  const shown = slot(scope);
  let chosen = keptInTab("usage") ?? { period: "Last 30 days", by: "agent" };

  function menu(name, label, options) {
    return select(label, chosen[name], options, (value) =>
      keepInTab("usage", (chosen = { ...chosen, [name]: value })),
    );
  }

  function saveCsv() {
    const [{ first, last }, { by }] = [PERIODS[chosen.period](), chosen];
    const name = `usage-${scope.tenant}-by-${by}-${first}-${last}.csv`;
    return download(scope, usageUrl({ first, last, by, format: "csv" }), name);
  }

  const periods = Object.keys(PERIODS).map((name) => [name, name]);
  const groupings = Object.keys(RESTS).map((by) => [by, plain(by)]);
  return () =>
    h(
      "div.column.usage",
      null,
      h(
        "header",
        null,
        h("h1", null, "Usage"),
        h(
          "div.buttons",
          null,
          menu("period", "Period", periods),
          menu("by", "By", groupings),
          action("Download CSV", saveCsv),
        ),
      ),
      shown(JSON.stringify(chosen), (inner) => createReport(inner, chosen))(),
    );
}

function createReport(scope, { period: periodName, by }) {
  let last;

  /** Reading many senders is costly, so that is done only when the tenant's totals have moved. */
  async function read() {
    const [period, month] = [PERIODS[periodName](), thisMonth()];
    const { days, limits } = await get(scope, usageUrl(month));
    const version = JSON.stringify([period, days, limits]);
    if (version !== last?.version) {
      const report = await readUsage(scope, { ...period, by });
      const view = breakdown(report, period, by, { month, days });
      last = { version, view, limits: await withTopSender(scope, limits) };
    }
    return { ...last, limits: await withRunningTurns(scope, last.limits) };
  }

  const watched = watch(scope, 30_000, read);
  return () =>
    loaded(watched, ({ view, limits }) => [
      view.totals,
      section("Limits", null, limitTable(limits)),
      view.draw(),
    ]);
}

function breakdown({ usage, days: totals, limits, cutAt }, period, by, current) {
  const groups = ranked(usage, by);
  const daily = { cost: limits.spend_per_day?.limit, tokens: limits.tokens_per_day?.limit };
  const described = [
    ...dailyPlots({ period, totals, groups, by, rest: cutAt ? "Not split" : RESTS[by], limits: daily }),
    limits.spend_per_month && monthPlot(current.month, current.days, limits.spend_per_month.limit),
  ];
  const days = h("span.muted", null, `${dayName(period.first)} to ${dayName(period.last)}, UTC`);
  const cut =
    cutAt &&
    h(
      "p.muted",
      null,
      `There are too many ${by}s to split ${dayName(cutAt)} and earlier days. The CSV has them all.`,
    );
  const tables = [
    totalOf(totals).turns > 0 && section("Endings by cause", null, endingsTable(totals)),
    groups.length > 0 && section(`By ${by}`, null, cut, rankingTable(groups, by)),
  ];
  const overTime = () =>
    totals.length ? [cut, plots(described)] : empty("Nothing was used in this period.");
  return { totals: totalsOf(totals), draw: () => [section("Over time", days, overTime()), tables] };
}
