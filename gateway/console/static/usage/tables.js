import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { href } from "../lib/route.js";
import { aside, badge, link, table } from "../lib/widgets.js";
import { endingBy, plain } from "../lib/words.js";
import { costOf, MEASURES, totalOf } from "./report.js";

const MAX_LISTED = 20;
const share = new Intl.NumberFormat(undefined, { style: "percent", maximumFractionDigits: 1 });

export function totalsOf(rows) {
  const total = totalOf(rows);
  const { input, cached_input: cached, output, unpriced_tokens: unpriced } = total;
  const tile = (name, value, note) =>
    h("div.card", null, h("dt", null, name), h("dd", null, value), note && h("dd", null, note));
  return h(
    "dl.totals",
    null,
    tile("Spent", costOf(total), unpriced > 0 && `No price is known for ${count(unpriced, "token")}`),
    tile("Turns", number(total.turns)),
    tile(
      "Tokens",
      number(input + output),
      `${number(input)} in (${number(cached)} cached), ${number(output)} out`,
    ),
  );
}

/** The columns of figures, for rows that have a `total`. */
export const figureColumns = (hasTurns = true) => ({
  "Spent#": ({ total }) => costOf(total),
  ...(hasTurns && { "Turns#": ({ total }) => number(total.turns) }),
  "Tokens#": ({ total }) => number(MEASURES.tokens.of(total)),
});

export function rankingTable(groups, by) {
  const others = groups.slice(MAX_LISTED);
  const folded = others.length ? [{ total: totalOf(others.map(({ total }) => total)) }] : [];
  function who({ name }) {
    if (name === undefined) return aside(count(others.length, `other ${by}`));
    return by === "sender" ? link(href({ view: "people", name }), h("bdi", null, name)) : name;
  }
  return table([...groups.slice(0, MAX_LISTED), ...folded], ({ name }) => name, {
    [plain(by)]: who,
    ...figureColumns(by !== "model"),
  });
}

export function endingsTable(rows) {
  const counts = new Map();
  for (const [cause, turns] of rows.flatMap(({ endings }) => Object.entries(endings)))
    counts.set(cause, (counts.get(cause) ?? 0) + turns);
  const all = totalOf(rows).turns;
  const causes = [...counts].sort(([, a], [, b]) => b - a);
  return table(causes, ([cause]) => cause, {
    Cause: ([cause]) => h("span.ending-cause", null, badge(...endingBy(cause))),
    "Turns#": ([, turns]) => number(turns),
    Share: ([, turns]) =>
      h(
        "span.share",
        null,
        h("progress", { max: all, value: turns, "aria-hidden": true }),
        share.format(turns / all),
      ),
  });
}
