// A narrow screen shows either the chat or the timeline. The address says which, so Back leaves the timeline.
import { currentRoute, go, href } from "../lib/route.js";

/** In an address, it stands for whichever turn is the last. */
export const LATEST = "latest";

export const showsTimeline = ({ turn, message }) => Boolean(turn || message);

/** All the moves within the timeline make one entry in the browser's history. */
export function goInTimeline(route) {
  if (showsTimeline(currentRoute())) location.replace(href(route));
  else go(route);
}

/** The attributes of a link that makes such a move. */
export function timelineMove(route) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    goInTimeline(route);
  }
  return { href: href(route), onclick };
}
