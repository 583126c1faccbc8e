// The end of the tenant's feed. It is polled, which leaves the tab's one stream to the open session.
import { allow, get } from "./api.js";
import { watch } from "./watch.js";
import { endedBadly } from "./words.js";

const WINDOW = 1000;

export function watchFeed(scope) {
  const read = (after, limit) => get(scope, `v1/events?after=${after}&limit=${limit}`).catch(allow(410));
  let events = [];
  let cursor = null;

  // The feed is read forwards only, and refuses a cursor past its end. So its end is found by bisection.
  async function nearTheEnd() {
    let known = (await read(0, 1)).cursor;
    let [start, step] = [0, WINDOW];
    for (; await read(known + step, 1); step *= 2) start = (known += step) - WINDOW;
    while ((step /= 2) >= WINDOW) if (await read(known + step, 1)) start = (known += step) - WINDOW;
    return start;
  }

  return watch(scope, 2000, async () => {
    for (let pages = 0; ; pages++) {
      cursor ??= await nearTheEnd();
      const page = await read(cursor, WINDOW);
      if (!page) {
        [events, cursor] = [[], null];
        return events;
      }
      cursor = page.cursor;
      events = bounded([...events, ...page.events.map(slim)]);
      if (page.events.length < WINDOW / 10 || pages > 20) return events;
    }
  });
}

/** The answer is not kept, except for the line with which the completion gate heads it. */
function slim({ text, ...event }) {
  return event.can_complete === false ? { ...event, shortfall: text.split("\n", 1)[0] } : event;
}

/** What needs attention outlasts what went well. */
function bounded(events) {
  const isRoutine = (event) => event.type === "turn.ended" && !endedBadly(event);
  return events
    .filter((event, index) => index >= events.length - WINDOW || !isRoutine(event))
    .slice(-3 * WINDOW);
}
