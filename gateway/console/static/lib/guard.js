// One press does one thing, to what was on the screen. An action changes the page, so the second half
// of a double click would land on whatever has taken the first one's place.
import { redraw } from "./dom.js";

export const SECOND_PRESS_MS = 800;
const UNSEEN_MS = 500;
const MAX_SUBJECTS = 1000;

const shownAt = new Map();
let pressedAt = -Infinity;

/** `subject` names what a button acts on, if that can appear by itself, as an approval does. */
export function isTooSoon(subject) {
  const now = performance.now();
  if (subject && !shownAt.has(subject)) {
    if (shownAt.size >= MAX_SUBJECTS) shownAt.delete(shownAt.keys().next().value);
    shownAt.set(subject, now);
    setTimeout(redraw, UNSEEN_MS + 1);
  }
  return now - pressedAt < SECOND_PRESS_MS || now - shownAt.get(subject) < UNSEEN_MS;
}

/** Whether this press counts. One that does not prolongs the wait, so a held key acts once. */
export function press(subject) {
  const counts = !isTooSoon(subject);
  pressedAt = performance.now();
  setTimeout(redraw, SECOND_PRESS_MS + 1);
  redraw();
  return counts;
}
