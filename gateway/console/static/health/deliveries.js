import { get, path, post } from "../lib/api.js";
import { count, dotted } from "../lib/format.js";
import { href } from "../lib/route.js";
import { watchPages } from "../lib/watch.js";
import {
  action,
  aside,
  badge,
  empty,
  link,
  loaded,
  pager,
  section,
  select,
  table,
  time,
} from "../lib/widgets.js";
import { plain } from "../lib/words.js";

const TONES = { pending: "wait", sent: "good", failed: "bad", uncertain: "warn" };
const FILTERS = [["", "All"], ...Object.keys(TONES).map((state) => [state, plain(state)])];

export const deliveryState = (state) => badge(TONES[state] ?? "idle", plain(state));

export function createDeliveries(scope) {
  let filter = "";
  // `limit` is how many are looked at, so a filter needs a higher one to find anything.
  const pages = watchPages(scope, 5000, (after) =>
    get(
      scope,
      `v1/deliveries?${new URLSearchParams({
        limit: filter ? 250 : 25,
        ...(filter && { state: filter }),
        ...(after && { after }),
      })}`,
    ),
  );

  function choose(state) {
    filter = state;
    pages.toFirst();
  }

  const retry = (id) => () => post(scope, path`v1/deliveries/${id}/retry`).finally(pages.refresh);

  function list({ deliveries, next }) {
    if (!deliveries.length) return empty(next ? "None on this page." : `No ${filter} deliveries.`);
    return table(deliveries, ({ id }) => id, {
      Destination: ({ channel, to }) => [channel, to && aside(to)],
      State: ({ state, attempts, error, retried }) => [
        deliveryState(state),
        aside(dotted(attempts > 1 && count(attempts, "attempt"), error, retried && "queued again")),
      ],
      Queued: ({ queued_at: at }) => time(at),
      Job: ({ job }) => job && link(href({ view: "jobs", name: job }), job),
      Result: ({ session, turn }) => session && link(href({ name: session, turn }), "See the turn"),
      Action: ({ id, state, retried }) => state !== "sent" && !retried && action("Retry", retry(id)),
    });
  }

  return () =>
    section("Deliveries", select("State", filter, FILTERS, choose), loaded(pages, list), pager(pages));
}
