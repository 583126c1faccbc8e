import { get, path, post } from "../lib/api.js";
import { count, dotted } from "../lib/format.js";
import { href } from "../lib/route.js";
import { watchPages } from "../lib/watch.js";
import { action, aside, badge, empty, link, loaded, pager, section, select, table } from "../lib/widgets.js";
import { plain } from "../lib/words.js";
import { zonedTime } from "../lib/zones.js";

const TONES = { pending: "wait", sent: "good", failed: "bad", uncertain: "warn" };
const PAGE = 25;
const MAX_READS = 20;
const FILTERS = [["", "All"], ...Object.keys(TONES).map((state) => [state, plain(state)])];

export const deliveryState = (state) => badge(TONES[state] ?? "idle", plain(state));

/** `only` may have a `job` or a `channel`. */
export function createDeliveries(scope, only = {}) {
  let filter = "";
  let tookMs = 0;
  // A filter walks every destination, so among very many it is refreshed less often.
  const pages = watchPages(scope, () => Math.min(Math.max(5000, 100 * tookMs), 60_000), readPage);

  /** The server looks at only so many in one request, so where matches are rare a page takes several. */
  async function readPage(after) {
    const [page, began] = [{ deliveries: [], next: after }, Date.now()];
    for (let reads = 0; reads < MAX_READS && page.next !== null && page.deliveries.length < PAGE; reads++) {
      const wanted = filter && { state: filter, replaced: false };
      const query = { ...only, ...wanted, after: page.next, limit: PAGE - page.deliveries.length };
      const { deliveries, next } = await get(scope, `v1/deliveries?${new URLSearchParams(query)}`);
      page.deliveries.push(...deliveries);
      page.next = next;
    }
    tookMs = filter ? Date.now() - began : 0;
    return page;
  }

  function choose(state) {
    filter = state;
    pages.toFirst();
  }

  const retry = (id) => () => post(scope, path`v1/deliveries/${id}/retry`).finally(pages.refresh);

  function list({ deliveries, next }) {
    if (!deliveries.length)
      return empty(
        next
          ? "None so far. Next looks further."
          : `No ${pages.cursors.length ? "more " : ""}${filter} deliveries.`,
      );
    return table(deliveries, ({ id }) => id, {
      Destination: ({ channel, to }) => [channel, to && aside(to)],
      State: outcome,
      Queued: ({ queued_at: at }) => zonedTime(at),
      Job: ({ job }) => job && link(href({ view: "jobs", name: job }), job),
      Result: ({ session, turn }) => session && link(href({ name: session, turn }), "See the turn"),
      "Action#": ({ id, state, retried }) =>
        state !== "sent" && !retried && action("Retry", retry(id), { subject: `delivery/${id}` }),
    });
  }

  return () =>
    section("Deliveries", select("State", filter, FILTERS, choose), loaded(pages, list), pager(pages));
}

function outcome({ state, attempts, error, replaced_by: replacement }) {
  if (replacement) return [badge("quiet", "Retried"), aside("Queued again")];
  return [
    state === "pending" && error ? badge("bad", "Stuck, still trying") : deliveryState(state),
    aside(dotted(attempts > 1 && count(attempts, "attempt"), error)),
  ];
}
