import { afterDraw, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { randomHex } from "../lib/key.js";
import { currentRoute, go, href } from "../lib/route.js";
import { slot } from "../lib/watch.js";
import { empty, pager, problem } from "../lib/widgets.js";
import { createFilters, filtersOf, searchField } from "./filters.js";
import { isName, watchSessions } from "./listing.js";
import { createRows } from "./rows.js";

const ARROWS = { ArrowDown: 1, ArrowUp: -1 };

export const startChat = () => go({ name: `chat-${randomHex(3)}`, query: {} });

export function createSessionList(scope) {
  const listings = slot(scope);
  const filters = createFilters(scope);
  const rows = createRows();

  function listing() {
    const chosen = filtersOf(currentRoute());
    return listings(JSON.stringify(chosen), (own) => watchSessions(own, chosen));
  }

  /** Enter opens a session only when there is no doubt which, and never starts one. */
  async function onsubmit(event) {
    event.preventDefault();
    const [pages, field] = [listing(), event.target.querySelector("input")];
    if (!pages.filters.search) return;
    const match = await pages.match();
    if (document.activeElement !== field || pages !== listing()) return;
    if (match) go({ name: match.id });
    else afterDraw(() => field.closest("nav")?.querySelector("li a")?.focus());
  }

  function view(route) {
    const pages = listing();
    // The last rows stay until the next are there, so that typing does not make the list flicker.
    const page = pages.data ?? pages.partial ?? (pages.error?.status && { sessions: [] });
    if (page) rows.arrange(JSON.stringify([pages.filters, page.after]), page.sessions);
    return h(
      "nav.session-list",
      { "aria-label": "Sessions", onkeydown: moveByArrow },
      h(
        "form",
        { role: "search", "aria-label": "Sessions", onsubmit },
        searchField(route),
        h("button", { type: "button", onclick: startChat }, "New"),
      ),
      filters(route),
      rows.view(route.name, problem(pages.error), [outcome(pages), startLink(pages)]),
      h("p.unseen", { role: "status" }, pages.filters.search && pages.data && matches(pages.data)),
      pager(pages),
    );
  }
  return { view, refresh: () => listing().refresh() };
}

function outcome({ data, error, filters, isFiltered }) {
  if (!data) return !error?.status && empty(filters.search ? "Searching…" : "Loading…");
  if (data.sessions.length) return null;
  if (data.next) return empty("No match so far. Next looks among older sessions.");
  return empty(filters.search || isFiltered || data.after ? "No session matches." : "No sessions yet.");
}

const matches = ({ sessions, next }) =>
  `${next ? "At least " : ""}${count(sessions.length, "session")} found`;

/** With a filter set, a session of that name may exist and not be listed. */
function startLink({ data, isFiltered, filters: { search: name } }) {
  const isFree = name && isName(name) && !isFiltered && data?.after === "" && data.sessions[0]?.id !== name;
  return isFree && h("a.start", { href: href({ name, query: {} }) }, `Start a session named “${name}”`);
}

function moveByArrow(event) {
  const stops = [...event.currentTarget.querySelectorAll("[type=search], .scroll a")];
  if (!ARROWS[event.key] || event.isComposing || !stops.includes(event.target)) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + ARROWS[event.key]]?.focus();
}
