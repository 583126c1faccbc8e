import { afterDraw, h, redraw } from "../lib/dom.js";
import { announce } from "../lib/notices.js";
import { href } from "../lib/route.js";
import { slot } from "../lib/watch.js";
import { badge, longName, problem } from "../lib/widgets.js";
import { ending, sessionState } from "../lib/words.js";
import { createChat } from "./chat.js";
import { createComposer, focusComposer } from "./composer.js";
import { createMailbox } from "./mailbox.js";
import { createReceipt, receiptFinder } from "./receipt.js";
import { SessionLog } from "./session-log.js";
import { createTimeline } from "./timeline.js";

export function createSession(scope, name, onChange) {
  const log = new SessionLog(scope, name, (event) => {
    if (!/^(turn|message|approval)\./.test(event.type)) return;
    mailbox.state.refresh();
    onChange();
    if (event.type === "turn.ended") announce(`${ending(event)[1]}. ${event.text}`);
    if (event.type === "approval.requested") announce(`${event.name} needs approval.`);
  });
  const mailbox = createMailbox(scope, name, log);
  const session = { scope, name, log, mailbox };
  const chat = createChat(session);
  const composer = createComposer(session, chat.toEnd);
  const timeline = createTimeline(session);
  const lookUp = slot(scope);
  let pane, place;
  afterDraw(focusComposer);

  // Only a narrow screen has to choose between the two.
  const show = (chosen) => {
    pane = chosen;
    redraw();
  };
  const tab = (id, label) =>
    h("button", { "aria-pressed": String(pane === id), onclick: () => show(id) }, label);
  const onclick = ({ target }) => target.closest("a.inspect") && show("timeline");

  return (route) => {
    if (place !== href(route)) pane = route.turn || route.message ? "timeline" : (pane ?? "chat");
    place = href(route);
    const head = mailbox.state.data?.head;
    const receipt = lookUp(
      route.message ?? "",
      (own) => route.message && createReceipt(own, session, route.message),
    );
    const turn = route.turn ?? (receipt ? receipt.turn() : undefined);
    return h(
      "div.session",
      { key: name, class: `shows-${pane}`, onclick },
      h(
        "header",
        null,
        h("a.back", { href: href({}), "aria-label": "All sessions" }, "‹"),
        h("h1", { title: name }, longName(name)),
        head && badge(...sessionState(head)),
        head && h("span.agent", null, `Agent ${head.agent}`),
        h("div.tabs", null, tab("chat", "Chat"), tab("timeline", "Timeline")),
      ),
      h(
        "section.conversation",
        { "aria-label": "Chat" },
        problem(log.error ?? mailbox.state.error),
        chat.view(route),
        composer(),
      ),
      h(
        "aside.inspector",
        { "aria-label": "Timeline" },
        receiptFinder(name),
        h("div.scroll", { tabindex: 0 }, receipt && receipt.view(), timeline(turn, route.message)),
      ),
    );
  };
}
