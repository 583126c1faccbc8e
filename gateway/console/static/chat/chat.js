import { h, redraw } from "../lib/dom.js";
import { action, empty } from "../lib/widgets.js";
import { createChatRows } from "./chat-rows.js";

const NEAR_END_PX = 32;

/** The scrolling pane. It follows the end only while the reader is there. */
export function createChat(session) {
  const { log } = session;
  const chatRows = createChatRows(session);
  let isAtEnd = true;
  let anchor = null;
  let lastTop = 0;
  let pane, soughtPlace;

  function onscroll() {
    const wasAtEnd = isAtEnd;
    const distance = pane.scrollHeight - pane.scrollTop - pane.clientHeight;
    // The least move up lets go, or a growing answer would pull the reader back.
    if (pane.scrollTop < lastTop) isAtEnd = distance < 2;
    else isAtEnd ||= distance < NEAR_END_PX;
    lastTop = pane.scrollTop;
    if (isAtEnd !== wasAtEnd) redraw();
  }

  function toEnd() {
    isAtEnd = true;
    redraw();
  }

  async function loadEarlier() {
    await log.loadEarlier();
    isAtEnd = false;
    anchor = pane.scrollHeight - pane.scrollTop;
  }

  function keepPlace(element, { turn, message }) {
    pane = element;
    if (anchor !== null) pane.scrollTop = pane.scrollHeight - anchor;
    else if (isAtEnd) {
      pane.scrollTop = pane.scrollHeight;
      log.trim();
    }
    anchor = null;
    lastTop = pane.scrollTop;
    if ((message ?? turn) !== soughtPlace && log.isLoaded && pane.clientHeight) {
      soughtPlace = message ?? turn;
      pane.querySelector(".is-chosen")?.scrollIntoView({ block: "nearest" });
      onscroll();
    }
  }

  function view(route) {
    const rows = chatRows(route);
    const drawn = (element) => keepPlace(element, route);
    return h(
      "div.chat",
      null,
      h(
        "div.scroll",
        { tabindex: 0, role: "group", "aria-label": "Messages", onscroll, drawn },
        h(
          "div.rows",
          null,
          log.firstSeq > 1 && action("Load earlier", loadEarlier, { class: "earlier", harmless: true }),
          rows,
          !rows.length &&
            !log.error &&
            empty(log.isLoaded ? "No messages yet. Write the first one." : "Loading…"),
        ),
      ),
      !isAtEnd && h("button.to-end", { onclick: toEnd }, "Jump to the end"),
    );
  }

  return { view, toEnd };
}
