import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { randomHex } from "../lib/key.js";
import { go, href } from "../lib/route.js";
import { watchPages } from "../lib/watch.js";
import { ago, badge, empty, loaded, onSubmit, pager } from "../lib/widgets.js";
import { endedBadly, ending, plain, sessionState } from "../lib/words.js";

const PAGE = 50;
const NAME = /^(?!\.\.?$)[\w.:@-]{1,200}$/;

export const startChat = () => go({ name: `chat-${randomHex(3)}` });

export function createSessionList(scope, feed) {
  let prefix = "";
  const pages = watchPages(scope, 2000, async (after) => {
    const wanted = prefix;
    const page = await get(scope, path`v1/sessions?limit=${PAGE}&after=${after || justBefore(wanted)}`);
    const sessions = page.sessions.filter(({ id }) => id.startsWith(wanted));
    return { sessions, wanted, next: sessions.length === page.sessions.length ? page.next : null };
  });

  function oninput({ target }) {
    prefix = target.value.trim();
    pages.toFirst();
  }

  function rows({ sessions, wanted }, route) {
    const endings = new Map(
      feed.data?.filter(({ type }) => type === "turn.ended").map((e) => [e.session, e]),
    );
    const isNew = NAME.test(wanted) && !pages.cursors.length && sessions[0]?.id !== wanted;
    return [
      !sessions.length && empty(wanted ? "No session's name starts with that." : "No sessions yet."),
      h(
        "ul",
        null,
        sessions.map((session) => row(session, endings.get(session.id), session.id === route.name)),
        isNew && h("li", null, h("a.start", { href: href({ name: wanted }) }, `Start “${wanted}”`)),
      ),
    ];
  }

  const view = (route) =>
    h(
      "nav.session-list",
      { "aria-label": "Sessions" },
      h(
        "form",
        { onsubmit: onSubmit(() => NAME.test(prefix) && go({ name: prefix })) },
        h("input", {
          type: "search",
          placeholder: "Session name",
          "aria-label": "Find or start a session",
          autocapitalize: "none",
          autocomplete: "off",
          spellcheck: "false",
          oninput,
        }),
        h("button", { type: "button", onclick: startChat }, "New"),
      ),
      h(
        "div.scroll",
        null,
        loaded(pages, (page) => rows(page, route)),
      ),
      pager(pages),
    );
  return { view, refresh: pages.refresh };
}

/** `after` leaves out the name itself, and "~" sorts behind every character of a name. */
function justBefore(prefix) {
  if (!NAME.test(`${prefix}-`) && !NAME.test(prefix)) return "~";
  return prefix && `${prefix.slice(0, -1)}${String.fromCharCode(prefix.at(-1).charCodeAt(0) - 1)}~`;
}

function row(session, ended, isOpen) {
  const isTroubled = session.state === "idle" && ended && endedBadly(ended);
  const state = isTroubled
    ? [ending(ended)[0], ended.status === "completed" ? "Incomplete" : plain(ended.status)]
    : sessionState(session);
  return h(
    "li",
    { key: session.id },
    h(
      "a",
      { href: href({ name: session.id }), "aria-current": isOpen && "page" },
      h("span.name", { title: session.id }, session.id),
      ago(session.updated_at),
      h("span.state", null, badge(...state), session.pending > 0 && ` · ${session.pending} pending`),
    ),
  );
}
