// The end of the tenant's feed. It is polled, which leaves the tab's one stream to the open session.
import { allow, get } from "../lib/api.js";
import { watch } from "../lib/watch.js";
import { endedBadly } from "../lib/words.js";

const WINDOW = 1000;

export function watchFeed(scope) {
  const read = (after, limit) => get(scope, `v1/events?after=${after}&limit=${limit}`).catch(allow(410));
  let events = [];
  let cursor = null;

  async function nearTheEnd() {
    const { cursor: first, last_cursor: last } = await read(0, 1);
    return last - WINDOW > first ? last - WINDOW : 0;
  }

  return watch(scope, 5000, async () => {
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
  if (event.type === "message.dropped") return { ...event, excerpt: text?.slice(0, 200) };
  return event.can_complete === false ? { ...event, shortfall: text.split("\n", 1)[0] } : event;
}

/** What needs attention outlasts what went well. */
function bounded(events) {
  const isRoutine = (event) => event.type === "turn.ended" && !endedBadly(event);
  return events
    .filter((event, index) => index >= events.length - WINDOW || !isRoutine(event))
    .slice(-3 * WINDOW);
}
