import { h } from "./dom.js";
import { watchFeed } from "./feed.js";
import { createOverview } from "./overview.js";
import { createSession } from "./session.js";
import { createSessionList } from "./session-list.js";
import { slot } from "./watch.js";

export function createSessions(scope) {
  const feed = watchFeed(scope);
  const list = createSessionList(scope, feed);
  const pane = slot(scope);
  return (route) => {
    const view = pane(route.name ?? "", (own) =>
      route.name ? createSession(own, route.name, list.refresh) : createOverview(own, feed),
    );
    return h("div.sessions", { class: route.name && "has-session" }, list.view(route), view(route));
  };
}
