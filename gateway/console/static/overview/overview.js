import { callSubject } from "../chat/tool-call.js";
import { h } from "../lib/dom.js";
import { excerpt } from "../lib/format.js";
import { go, href } from "../lib/route.js";
import { action, ago, badge, empty, loaded, onSubmit, section } from "../lib/widgets.js";
import { cause, dropped, endedBadly, ending } from "../lib/words.js";
import { startChat } from "../sessions/session-list.js";
import { watchFeed } from "./feed.js";

const AT_FIRST = 5;
const MORE = 50;

export function createOverview(scope) {
  const feed = watchFeed(scope);
  const limits = {};

  function group(title, events, describe) {
    const limit = limits[title] ?? AT_FIRST;
    const row = (event) => {
      const { state, detail, ...where } = describe(event);
      return h(
        "li",
        { key: event.cursor },
        h(
          "a",
          { href: href({ name: event.session, ...where }) },
          h("span.name", null, event.session),
          badge(...state),
          ago(event.at),
          detail && h("span.detail", null, excerpt(detail, 240)),
        ),
      );
    };
    return (
      events.length > 0 &&
      section(
        title,
        h("span.muted", null, events.length),
        h("ul.incidents", null, events.slice(-limit).reverse().map(row)),
        events.length > limit &&
          action("Show more", () => (limits[title] = limit + MORE), { class: "plain", harmless: true }),
      )
    );
  }

  function groups(events) {
    const all = (wanted) => events.filter(({ type }) => type === wanted);
    const idOf = ({ session, approval }) => `${session}/${approval}`;
    const resolved = new Set(all("approval.resolved").map(idOf));
    const shown = [
      group(
        "Waiting for approval",
        all("approval.requested").filter((e) => !resolved.has(idOf(e))),
        (e) => ({ state: ["warn", `Approve ${e.name}?`], detail: callSubject(e.arguments) }),
      ),
      group("Turns that ended badly", all("turn.ended").filter(endedBadly), (e) => ({
        state: ending(e),
        detail: cause(e) || e.shortfall,
        turn: e.turn,
      })),
      group("Dropped messages", all("message.dropped"), (e) => ({
        state: ["quiet", dropped(e.reason)],
        detail: e.excerpt || e.message,
        message: e.message,
      })),
    ];
    return shown.some(Boolean)
      ? shown
      : empty(
          badge("good", "Nothing needs attention."),
          " Approvals, dropped messages and turns that end badly appear here.",
        );
  }

  return () =>
    h(
      "div.overview",
      null,
      h(
        "div.column",
        null,
        h(
          "header",
          null,
          h("h1", null, "Needs attention"),
          action("Start a chat", startChat, { class: "primary" }),
        ),
        h("p.muted", null, `From the latest 1,000 events of ${scope.tenant}, at most 48 hours back.`),
        h("div", null, loaded(feed, groups)),
        section("Where is that message?", null, finder()),
      ),
    );
}

function finder() {
  const field = (label, name) =>
    h(
      "label",
      null,
      h("span", null, label),
      h("input", { name, required: true, autocapitalize: "none", autocomplete: "off", spellcheck: "false" }),
    );
  const find = ({ name, message }) => go({ name: name.trim(), message: message.trim() });
  return h(
    "form.fields",
    { onsubmit: onSubmit(find) },
    field("Session", "name"),
    field("Message id", "message"),
    h("button", null, "Find"),
  );
}
