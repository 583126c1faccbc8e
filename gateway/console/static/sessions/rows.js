// The list's rows. While one may be about to be chosen, they change but do not move.
import { h, redraw } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { href } from "../lib/route.js";
import { ago, badge, longName } from "../lib/widgets.js";
import { sessionState } from "../lib/words.js";

const MAX_HELD = 100;

export function createRows() {
  let shown = { place: null, sessions: [] };
  let scroller;
  let isPointedAt = false;

  function point({ type }) {
    isPointedAt = type === "pointerenter";
    redraw();
  }

  /** `place` names the page that these are of. Another one starts at the top. */
  function arrange(place, sessions) {
    if (place !== shown.place) scroller?.scrollTo(0, 0);
    else if (isPointedAt || scroller?.matches(":focus-within")) sessions = held(shown.sessions, sessions);
    shown = { place, sessions };
  }

  function view(openName, above, below) {
    const rows = shown.sessions.map((session) => row(session, session.id === openName));
    const drawn = (element) => {
      // Chromium has no `onfocusout`.
      if (element !== scroller) element.addEventListener("focusout", redraw);
      scroller = element;
    };
    const props = { drawn, onpointerenter: point, onpointerleave: point };
    return h("div.scroll", props, above, h("ul", null, rows), below);
  }

  return { arrange, view };
}

/** New ones come at the end, where they move nothing. */
function held(shown, sessions) {
  const marked = shown.map((session) => ({ ...session, hasLeft: true }));
  const byName = new Map([...marked, ...sessions].map((session) => [session.id, session]));
  return [...byName.values()].slice(0, MAX_HELD);
}

function row(session, isOpen) {
  const { id, title, owner, agent, pending, hasLeft } = session;
  const [tone, state] = sessionState(session);
  const about = dotted(title, id, owner && `Owner ${owner}`, `Agent ${agent}`);
  return h(
    "li",
    { key: id },
    h(
      "a",
      { href: href({ name: id }), "aria-current": isOpen && "page", title: about },
      h(
        "span.line",
        null,
        h("span.title", { class: (hasLeft || !title) && "muted", dir: "auto" }, title ?? "No title"),
        !hasLeft && tone !== "idle" && badge(tone, dotted(state, pending > 0 && `${pending} pending`)),
      ),
      h("span.line", null, h("span.name", null, longName(id)), ago(session.updated_at)),
    ),
  );
}
