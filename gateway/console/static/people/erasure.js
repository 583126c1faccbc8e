import { allow, get, path, remove } from "../lib/api.js";
import { confirmed } from "../lib/confirm.js";
import { h, redraw } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { href } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { action, badge, link, problem } from "../lib/widgets.js";

/** The button that erases a person, and how that goes. It goes on without this page, which then finds it. */
export function createErasure(scope, id, onErased) {
  let isAsking = false;
  /** Undefined until the daemon has said, and null if there has been no erasure of late. */
  let report;
  let isOurs = false;

  const isUnderWay = () => isAsking || report?.erased === false;

  const watched = watch(scope, 2000, async () => {
    if (isAsking || report === null || report?.erased) return;
    const [before, found] = [report, await get(scope, path`v1/senders/${id}/erasure`).catch(allow(404))];
    if (report === before) report = found;
    if (before && found?.erased) onErased();
  });

  async function erase() {
    const question = `Erase “${id}”, with their sessions, files, memories, reminders and usage? This cannot be undone.`;
    if (!(await confirmed(question, "Erase"))) return;
    [isAsking, report] = [true, undefined];
    redraw();
    try {
      report = await remove(scope, path`v1/senders/${id}`);
      isOurs = true;
    } finally {
      isAsking = false;
      onErased();
    }
  }

  function words() {
    if (isUnderWay()) return h("p", null, badge("live", "Erasing…"), " It goes on if you leave this page.");
    const { sessions, left } = report;
    const when = isOurs ? "" : " This was within the last 7 days. Anything below has come since.";
    return [
      h("p", null, badge("good", "Erased"), ` with ${count(sessions, "session")}.${when}`),
      left.length > 0 && [
        h("p", null, badge("warn", "Their messages are left"), " in other people's sessions:"),
        h(
          "ul.left",
          null,
          left.map((name) => h("li", null, link(href({ name }), name))),
        ),
      ],
      h(
        "p.muted",
        null,
        "Backups, logs, the tenant's shared notes and what others have quoted are not erased.",
      ),
    ];
  }

  return {
    button: () => action("Erase", erase, { class: "danger", off: isUnderWay() }),
    progress: () => [
      problem(watched.error),
      h(
        "div.erasure",
        { role: "status", "aria-label": "Erasure", class: (report || isAsking) && "card" },
        (report || isAsking) && words(),
      ),
    ],
  };
}
