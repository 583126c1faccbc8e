import { get, path } from "../lib/api.js";
import { h, memo } from "../lib/dom.js";
import { duration, excerpt, secondsBetween } from "../lib/format.js";
import { slot, watch } from "../lib/watch.js";
import { action, code, empty, loaded } from "../lib/widgets.js";
import { goInTimeline, LATEST, timelineMove } from "./pane.js";
import { readEvents } from "./session-log.js";
import { describeSteps } from "./steps.js";
import { gatherCalls } from "./tool-call.js";
import { turnSummary } from "./turn-summary.js";

const HOUR_MS = 3_600_000;
const REACH = 50;

export function createTimeline({ scope, name, log }) {
  const archive = slot(scope);
  const body = memo();

  /** For a turn that began before the part of the log that the chat holds. */
  async function readTurn(own, turn) {
    const record = await get(own, path`v1/sessions/${name}/turns/${turn}`);
    return readEvents(own, name, record.first_seq - 1, record.seq ?? log.lastSeq);
  }

  async function goToNeighbour(after, last, pick) {
    const turn = pick((await readEvents(scope, name, Math.max(0, after), last)).filter((e) => e.turn))?.turn;
    if (!turn) throw new Error("there is no turn near this one");
    goInTimeline({ name, turn });
  }

  function view(all, turn, message, isChosen) {
    const start = all.findIndex((event) => event.type === "turn.started" && event.turn === turn);
    const end = all.findIndex((event) => event.type === "turn.ended" && event.turn === turn);
    const events = all.slice(Math.max(0, start), end < 0 ? undefined : end + 1);
    if (!events.length) return empty("This turn has no events.");
    const [first, last] = [events[0].seq, events.at(-1).seq];
    const hasLater = end >= 0 && log.events.some((event) => event.seq > last && event.turn);
    return h(
      "section.timeline",
      { key: "timeline" },
      h(
        "header",
        null,
        h("h2", null, isChosen ? "Turn" : "Latest turn"),
        isChosen && h("a", timelineMove({ name, turn: LATEST }), "Follow the latest"),
        action("‹", () => goToNeighbour(first - 1 - REACH, first - 1, (found) => found.at(-1)), {
          harmless: true,
          "aria-label": "Earlier turn",
          title: "Earlier turn",
          off: first === 1,
        }),
        action("›", () => goToNeighbour(last, last + REACH, (found) => found[0]), {
          harmless: true,
          "aria-label": "Later turn",
          title: "Later turn",
          off: !hasLater,
        }),
      ),
      body([turn, first, last, message], () => {
        const calls = gatherCalls(events);
        return [
          turnSummary(events, calls),
          h(
            "ol.steps",
            null,
            describeSteps(events, calls).map((step) => stepRow(step, events[0], message)),
          ),
        ];
      }),
    );
  }

  return (chosen, message) => {
    if (!log.isLoaded) return null;
    const turn = chosen === LATEST ? log.events.findLast((event) => event.turn)?.turn : chosen;
    if (!turn) return empty("Each turn's steps, and why it ended, appear here.");
    const draw = (events) => view(events, turn, message, chosen !== LATEST);
    if (log.events.some((event) => event.type === "turn.started" && event.turn === turn))
      return draw(log.events);
    const older = archive(turn, (own) => watch(own, HOUR_MS, () => readTurn(own, turn)));
    const newest = older.data?.at(-1);
    const hasGap = newest && newest.type !== "turn.ended" && newest.seq < log.firstSeq - 1;
    if (hasGap && !older.error) older.refresh();
    return loaded(older, (read) =>
      draw([...read, ...log.events.filter(({ seq }) => seq > read.at(-1)?.seq)]),
    );
  };
}

function stepRow({ event, title, tone = "idle", took, quote, code: source, list, detail }, started, message) {
  return h(
    "li",
    { key: event.seq, class: message && event.message === message && "is-chosen" },
    h("time", { datetime: event.at, title: event.at }, duration(secondsBetween(started.at, event.at))),
    h("span.badge.mark", { class: tone }),
    h(
      "div",
      null,
      h(
        "p.title",
        null,
        h("span", null, title),
        took && h("span.took", null, h("span.unseen", null, " took "), took),
      ),
      quote && h("q", { dir: "auto" }, excerpt(quote)),
      source && code(source),
      list &&
        h(
          "ul",
          null,
          list.map((line) => h("li", { dir: "auto" }, line)),
        ),
      detail && h("p.muted", null, detail),
    ),
  );
}
