import { get, path } from "../lib/api.js";
import { redraw } from "../lib/dom.js";

const LOOK_BACK = 5;
const MAX_KEPT = 500;

/**
 * Gives a function that finds an event near the end of a session's log, for a row's details. The log is read
 * once for each length that it has. Until then, or if that fails, the row does without.
 */
export function createLastEvents(scope) {
  const kept = new Map();
  return ({ id, last_seq: length }, isWanted) => {
    const key = `${id}/${length}`;
    if (!kept.has(key)) {
      if (kept.size >= MAX_KEPT) kept.delete(kept.keys().next().value);
      kept.set(key, []);
      read(scope, id, length)
        .then((events) => kept.set(key, events))
        .then(redraw, () => {});
    }
    return kept.get(key).findLast(isWanted);
  };
}

async function read(scope, name, length) {
  const after = Math.max(0, length - LOOK_BACK);
  return (await get(scope, path`v1/sessions/${name}/events?after=${after}&limit=${LOOK_BACK}`)).events;
}
