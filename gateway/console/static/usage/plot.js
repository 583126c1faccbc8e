// Stacked bars, one for each day. Across, all is in percent, so the text keeps its size on any screen.
import { h, redraw } from "../lib/dom.js";
import { table } from "../lib/widgets.js";
import { dayName } from "./periods.js";

const HEIGHT = 160;
const MAX_DAY_LABELS = 4;
/** A limit that is further above the bars would flatten them. */
const MAX_HEADROOM = 5;
/** Each mark has its own pattern as well as its own colour. A tile is 6 by 6. */
const PATTERNS = {
  0: "",
  1: "M-1 7 7-1M-1 1 1-1M5 7 7 5",
  2: "M2 3h2",
  3: "M-1-1 7 7M-1 5 1 7M5-1 7 1",
  4: "M3 0v6",
  others: "M0 0 6 6M0 6 6 0",
  rest: "",
};
export const NAMED_SERIES = 5;

const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
const percent = (share) => `${(100 * share).toFixed(3)}%`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const fill = (mark) => ({ class: `mark-${mark}`, fill: `url(#mark-${mark})` });
const opened = new Set();

/** A page with plots has these once. */
export function patterns() {
  const pattern = ([mark, d]) =>
    h(
      "pattern",
      { id: `mark-${mark}`, class: `mark-${mark}`, width: 6, height: 6, patternUnits: "userSpaceOnUse" },
      h("rect", { width: 6, height: 6 }),
      h("path", { d }),
    );
  return h("svg.patterns", { "aria-hidden": true }, Object.entries(PATTERNS).map(pattern));
}

/** `series` are `{name, mark, values}`, with a value for each of `days`. `unit` goes before a figure. */
export function plot({ title, days, series: all, show, unit = "", limit }) {
  const series = all.filter(({ values }) => values.some(Boolean));
  const totals = days.map((_, index) => sum(series.map(({ values }) => values[index])));
  const highest = Math.max(...totals);
  const isLimitDrawn = limit !== undefined && limit <= MAX_HEADROOM * (highest || limit);
  const ticks = ticksUpTo(Math.max(highest, isLimitDrawn ? limit : 0), { isWhole: !unit });
  const y = (value) => HEIGHT * (1 - value / ticks.at(-1));
  const rule = (selector, value) => h(selector, { x1: 0, x2: "100%", y1: y(value), y2: y(value) });
  const summary = highest ? `at most ${show(highest)}, on ${dayName(days[totals.indexOf(highest)])}` : "none";
  const picture = h(
    "svg.bars",
    { role: "img", "aria-label": `${title}: ${summary}`, height: HEIGHT },
    ticks.map((tick) => [
      rule("line.tick", tick),
      h("text", { x: -8, y: y(tick) + 4, "text-anchor": "end" }, unit + compact.format(tick)),
    ]),
    days.map((day, index) => bar(day, index, days.length, series, y, show)),
    isLimitDrawn && [rule("line.halo", limit), rule("line.limit", limit)],
    dayLabels(days),
  );
  const limitEntry =
    limit !== undefined &&
    entry(
      isLimitDrawn && h("line.limit", { x1: 0, x2: 14, y1: 7, y2: 7 }),
      `Limit: ${show(limit)}${isLimitDrawn ? "" : ", far above"}`,
    );
  const entries = series.map(({ name, mark }) =>
    entry(h("rect", { width: 14, height: 14, ...fill(mark) }), name),
  );
  return h(
    "figure.plot.card",
    { key: title, "aria-label": title },
    h("h3", null, title),
    picture,
    h("ul.legend", null, entries, limitEntry),
    figures(title, days, series, totals, show),
  );
}

function entry(swatch, name) {
  const picture = swatch && h("svg", { width: 14, height: 14, "aria-hidden": true }, swatch);
  return h("li", null, picture, h("bdi", { title: name }, name));
}

function ticksUpTo(highest, { isWhole }) {
  const least = Math.max((highest || 1) / 4, isWhole ? 1 : 0);
  const magnitude = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((one) => one >= least);
  return Array.from({ length: Math.max(1, Math.ceil(highest / step)) + 1 }, (_, index) => index * step);
}

function bar(day, index, count, series, y, show) {
  let top = 0;
  return series.map(({ name, mark, values }) => {
    const value = values[index];
    top += value;
    const across = { x: percent((index + 0.12) / count), width: percent(0.76 / count) };
    const box = { ...across, y: y(top), height: HEIGHT - y(value), ...fill(mark) };
    return value > 0 && h("rect", box, h("title", null, `${dayName(day)}, ${name}: ${show(value)}`));
  });
}

/** Counted from the last day, which matters most. */
function dayLabels(days) {
  const every = Math.ceil(days.length / MAX_DAY_LABELS);
  return days.map((day, index) => {
    const place = { x: percent((index + 0.5) / days.length), y: HEIGHT + 18, "text-anchor": "middle" };
    return (days.length - 1 - index) % every === 0 && h("text", place, dayName(day));
  });
}

/** The table is made only while it is open. */
function figures(title, days, series, totals, show) {
  function ontoggle({ target }) {
    opened[target.open ? "add" : "delete"](title);
    redraw();
  }
  const parts = (index) =>
    series.map(
      ({ name, values }) =>
        values[index] > 0 && h("p", null, h("bdi", null, name), `: ${show(values[index])}`),
    );
  const used = [...days.keys()].filter((index) => totals[index]).reverse();
  const columns = {
    "Day (UTC)": (index) => dayName(days[index]),
    "Total#": (index) => show(totals[index]),
    ...(series.length > 1 && { "Of that": parts }),
  };
  return h(
    "details",
    { ontoggle, open: opened.has(title) },
    h("summary", null, "As a table"),
    opened.has(title) && table(used, String, columns),
  );
}
