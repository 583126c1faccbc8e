import { h } from "../lib/dom.js";
import { excerpt, number } from "../lib/format.js";
import { href } from "../lib/route.js";
import { action, ago, badge, link, section } from "../lib/widgets.js";

const AT_FIRST = 5;
const MORE = 50;

/**
 * Gives a function that draws a titled list, or nothing if it is empty. `describe` turns an item into
 * `{key, name, state, at, detail, route}`. A list that the server has cut has a `total`, and a route to `all`.
 */
export function createIncidents() {
  const limits = {};
  return (title, items, describe, { total = items.length, all, atFirst = AT_FIRST } = {}) => {
    const limit = limits[title] ?? atFirst;
    const showMore = () => (limits[title] = limit + MORE);
    return (
      items.length > 0 &&
      section(
        title,
        h("span.muted", null, typeof total === "number" ? number(total) : total),
        h("ul.incidents", null, items.slice(0, limit).map(describe).map(row)),
        items.length > limit
          ? action("Show more", showMore, { class: "plain", harmless: true })
          : total !== items.length && all && link(href(all), "See them all"),
      )
    );
  };
}

function row({ key, name, state, at, detail, route }) {
  return h(
    "li",
    { key },
    h(
      "a",
      { href: href(route) },
      h("span.name", null, name),
      badge(...state),
      at && ago(at),
      detail && h("span.detail", null, excerpt(detail, 320)),
    ),
  );
}
