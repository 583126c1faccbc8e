import { get, path } from "./api.js";
import { h } from "./dom.js";
import { duration, excerpt, secondsBetween, tokens } from "./format.js";
import { go, href } from "./route.js";
import { readEvents } from "./session-log.js";
import { describeStep } from "./steps.js";
import { gatherCalls } from "./tool-call.js";
import { slot, watch } from "./watch.js";
import { action, badge, code, empty, facts, link, loaded, time } from "./widgets.js";
import { ending } from "./words.js";

const HOUR_MS = 3_600_000;
const REACH = 50;

export function createTimeline({ scope, name, log }) {
  const archive = slot(scope);

  /** For a turn that began before the part of the log that the chat holds. */
  async function readTurn(own, turn) {
    const record = await get(own, path`v1/sessions/${name}/turns/${turn}`);
    return readEvents(own, name, record.first_seq - 1, record.seq ?? log.lastSeq);
  }

  async function goToNeighbour(after, last, pick) {
    const turn = pick((await readEvents(scope, name, Math.max(0, after), last)).filter((e) => e.turn))?.turn;
    if (!turn) throw new Error("there is no turn near this one");
    go({ name, turn });
  }

  function view(all, turn, message, isChosen) {
    const start = all.findIndex((event) => event.type === "turn.started" && event.turn === turn);
    const end = all.findIndex((event) => event.type === "turn.ended" && event.turn === turn);
    const events = all.slice(Math.max(0, start), end < 0 ? undefined : end + 1);
    if (!events.length) return empty("This turn has no events.");
    const [first, last] = [events[0].seq, events.at(-1).seq];
    const hasLater = end >= 0 && log.events.some((event) => event.seq > last && event.turn);
    return h("section.timeline", { key: "timeline" },
      h("header", null,
        h("h2", null, isChosen ? "Turn" : "Latest turn"),
        isChosen && link(href({ name }), "Follow the latest"),
        action("‹", () => goToNeighbour(first - 1 - REACH, first - 1, (found) => found.at(-1)),
          { "aria-label": "Earlier turn", title: "Earlier turn", off: first === 1 }),
        action("›", () => goToNeighbour(last, last + REACH, (found) => found[0]),
          { "aria-label": "Later turn", title: "Later turn", off: !hasLater })),
      summary(events[0], all[end]),
      steps(events, message));
  }

  return (chosen, message) => {
    if (!log.isLoaded) return null;
    const turn = chosen ?? log.events.findLast((event) => event.turn)?.turn;
    if (!turn) return empty("Each turn's steps, and why it ended, appear here.");
    const draw = (events) => view(events, turn, message, Boolean(chosen));
    if (log.events.some((event) => event.type === "turn.started" && event.turn === turn)) return draw(log.events);
    const older = archive(turn, (own) => watch(own, HOUR_MS, () => readTurn(own, turn)));
    return loaded(older, (read) => draw([...read, ...log.events.filter(({ seq }) => seq > read.at(-1)?.seq)]));
  };
}

function summary(started, ended) {
  const [tone, headline] = ended ? ending(ended) : ["live", "Still open"];
  const scores = Object.entries(ended?.scores ?? {}).map((score) => score.join(" ")).join(", ");
  return h("div.verdict", { class: tone },
    h("h3", null, badge(tone, headline)),
    ended?.notice && h("p", null, ended.notice.replace(` (${ended.source})`, "")),
    facts({
      Source: ended?.source && code(ended.source),
      Exit: ended && code(ended.exit_reason),
      Began: [time(started.at), ended && `, took ${duration(secondsBetween(started.at, ended.at))}`],
      Tokens: ended && tokens(ended.usage),
      Scores: scores,
      Id: code(started.turn),
    }));
}

function steps(events, message) {
  const context = { events, calls: gatherCalls(events) };
  return h("ol.steps", null, events.map((event) => {
    const step = describeStep(event, context);
    return step && h("li", { key: event.seq, class: message && event.message === message && "is-chosen" },
      h("time", { datetime: event.at, title: event.at }, duration(secondsBetween(events[0].at, event.at))),
      h("span.badge.mark", { class: step.tone ?? "idle" }),
      h("div", null,
        h("p.title", null, step.title),
        step.quote && h("q", { dir: "auto" }, excerpt(step.quote)),
        step.code && code(step.code),
        step.detail && h("p.muted", null, step.detail)));
  }));
}
