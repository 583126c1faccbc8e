import { createSession } from "../chat/session.js";
import { h } from "../lib/dom.js";
import { slot } from "../lib/watch.js";
import { action } from "../lib/widgets.js";
import { createSessionList, startChat } from "./session-list.js";

export function createSessions(scope) {
  const list = createSessionList(scope);
  const pane = slot(scope);
  return (route) => {
    const view = pane(route.name ?? "", (own) =>
      route.name ? createSession(own, route.name, list.refresh) : noSession,
    );
    return h("div.sessions", { class: route.name && "has-session" }, list.view(route), view(route));
  };
}

function noSession() {
  return h(
    "div.no-session",
    null,
    h("h1", null, "Sessions"),
    h("p.muted", null, "Choose one from the list, or begin another."),
    action("Start a chat", startChat, { class: "primary" }),
  );
}
