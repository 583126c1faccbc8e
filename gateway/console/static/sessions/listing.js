// The sessions that one choice of filters gives, a page at a time.
import { allow, get, path } from "../lib/api.js";
import { redraw } from "../lib/dom.js";
import { sleep, watchPages } from "../lib/watch.js";

const PAGE = 50;
const BUSY_ON_TOP = 20;
const POLL_MS = 3000;
const TYPING_MS = 150;
/** One request of a search looks at so many sessions only. */
const REQUESTS_FOR_A_PAGE = 10;
/** Filters with no index are costly, so their next load waits this many times as long as the last took. */
const RESTS = { afterNews: 20, otherwise: 500 };

export const isName = (text) => /^(?!\.\.?$)[\w.:@-]{1,200}$/.test(text);

/** Pages as `watchPages` has them. `partial` is what a search has found so far. */
export function watchSessions(scope, filters) {
  const { search, ...others } = filters;
  const isFiltered = Object.keys(others).some((name) => name !== "order");
  const isCostly = Boolean(search || filters.agent || filters.kind);
  const query = { order: "recent", ...filters };
  if (query.state === "approval") Object.assign(query, { state: "", approval: "waiting" });
  let last, onSettled;

  function list(parameters) {
    const given = Object.entries(parameters).filter(([, value]) => value);
    return get(scope, `v1/sessions?${new URLSearchParams(given)}`);
  }
  const busy = async () => (await list({ order: "recent", state: "busy", limit: BUSY_ON_TOP })).sessions;

  async function onTop() {
    if (isFiltered) return [];
    if (!search) return filters.order ? [] : busy();
    const named = isName(search) && (await get(scope, path`v1/sessions/${search}`).catch(allow(404)));
    if (named) onSettled(named);
    return named ? [named] : [];
  }

  async function loadPage(after) {
    const top = after ? [] : await onTop();
    let page = { after, sessions: top, next: after };
    for (let asked = 0, room = PAGE; asked < REQUESTS_FOR_A_PAGE && room && page.next !== null; asked++) {
      const { sessions, next } = await list({ ...query, limit: room, after: page.next });
      const added = sessions.filter(({ id }) => !page.sessions.some((known) => known.id === id));
      page = pages.partial = { after, sessions: [...page.sessions, ...added], next };
      room -= sessions.length;
      redraw();
    }
    return page;
  }

  async function loadIfRested(after) {
    if (search && !last) await sleep(TYPING_MS);
    const news = JSON.stringify(await Promise.all([list({ order: "recent", limit: 1 }), busy()]));
    const startedAt = performance.now();
    const rest = last?.news === news ? RESTS.otherwise : RESTS.afterNews;
    if (last?.page.after !== after || startedAt > last.startedAt + last.tookMs * rest) {
      const page = await loadPage(after);
      last = { page, news, startedAt, tookMs: performance.now() - startedAt };
    }
    return last.page;
  }

  const settled = new Promise((resolve) => (onSettled = resolve));
  const load = isCostly ? loadIfRested : loadPage;
  const pages = watchPages(scope, POLL_MS, (after) => load(after).finally(() => setTimeout(onSettled)));

  /** The session of just that name, or else the only one that the search finds. */
  async function match() {
    const named = await settled;
    if (!pages.data) return named;
    const { sessions, after, next } = pages.data;
    return sessions.length === 1 && !after && !next ? sessions[0] : sessions.find(({ id }) => id === search);
  }

  return Object.assign(pages, { match, filters, isFiltered });
}
