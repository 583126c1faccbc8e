import { afterDraw, h } from "../lib/dom.js";
import { announce } from "../lib/notices.js";
import { href } from "../lib/route.js";
import { slot } from "../lib/watch.js";
import { badge, longName, problem } from "../lib/widgets.js";
import { ending, sessionState } from "../lib/words.js";
import { createAttachments } from "./attachments.js";
import { createChat } from "./chat.js";
import { createComposer, focusComposer } from "./composer.js";
import { draftOf } from "./draft.js";
import { createMailbox } from "./mailbox.js";
import { LATEST, showsTimeline } from "./pane.js";
import { createReceipt, receiptFinder } from "./receipt.js";
import { createRevisions } from "./revisions.js";
import { SessionLog } from "./session-log.js";
import { createSessionTools } from "./session-tools.js";
import { stopButtons } from "./stop.js";
import { createTimeline } from "./timeline.js";

const MAX_ANNOUNCED = 2000;

export function createSession(scope, name, onChange) {
  const log = new SessionLog(scope, name, (event) => {
    if (!/^(turn|message|approval)\./.test(event.type)) return;
    mailbox.state.refresh();
    onChange();
    if (event.type === "turn.ended") announce(`${ending(event)[1]}. ${event.text.slice(0, MAX_ANNOUNCED)}`);
    if (event.type === "approval.requested") announce(`${event.name} needs approval.`);
  });
  const mailbox = createMailbox(scope, name, log);
  const session = { scope, name, log, mailbox, draft: draftOf(scope, name) };
  session.revisions = createRevisions(session);
  const tools = createSessionTools(session, onChange);
  const attachments = createAttachments(session.draft, focusComposer);
  const chat = createChat(session);
  const composer = createComposer(session, attachments, chat.toEnd);
  const timeline = createTimeline(session);
  const lookUp = slot(scope);
  afterDraw(focusComposer);

  function header(isInTimeline, head) {
    return h(
      "header",
      null,
      isInTimeline
        ? h("a.back", { href: href({ name }), "aria-label": "Back to the chat" }, "‹")
        : h("a.back", { href: href({}), "aria-label": "All sessions" }, "‹"),
      h(
        "div.names",
        null,
        head?.title && h("p", { title: head.title, dir: "auto" }, head.title),
        h("h1", { title: name }, longName(name)),
      ),
      head && badge(...sessionState(head)),
      head && h("span.agent", null, `Agent ${head.agent}`),
      isInTimeline
        ? h("a.pane", { href: href({ name }) }, "Chat")
        : h("a.pane", { href: href({ name, turn: LATEST }) }, "Timeline"),
      head && tools.button(),
    );
  }

  function inspector(route) {
    const receipt = lookUp(
      route.message ?? "",
      (own) => route.message && createReceipt(own, session, route.message),
    );
    // A message that no turn has taken has no timeline.
    const turn = receipt ? receipt.turn() : (route.turn ?? LATEST);
    return h(
      "aside.inspector",
      { "aria-label": "Timeline" },
      receiptFinder(name),
      h("div.scroll", { tabindex: 0 }, receipt && receipt.view(), turn && timeline(turn, route.message)),
      h("div.buttons", null, stopButtons(session)),
    );
  }

  return (route) => {
    const head = mailbox.state.data?.head;
    return h(
      "div.session",
      { key: name, class: showsTimeline(route) ? "shows-timeline" : "shows-chat" },
      header(showsTimeline(route), head),
      h(
        "section.conversation",
        { "aria-label": "Chat", ...attachments.dropZone() },
        head && tools.panel(),
        problem(log.error ?? mailbox.state.error),
        chat.view(route),
        composer(),
      ),
      inspector(route),
    );
  };
}
