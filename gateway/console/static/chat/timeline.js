import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, excerpt, secondsBetween, tokens } from "../lib/format.js";
import { go, href } from "../lib/route.js";
import { slot, watch } from "../lib/watch.js";
import { action, badge, code, empty, facts, link, loaded, time } from "../lib/widgets.js";
import { cause, ending } from "../lib/words.js";
import { readEvents } from "./session-log.js";
import { describeStep } from "./steps.js";
import { callState, gatherCalls } from "./tool-call.js";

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
    return h(
      "section.timeline",
      { key: "timeline" },
      h(
        "header",
        null,
        h("h2", null, isChosen ? "Turn" : "Latest turn"),
        isChosen && link(href({ name }), "Follow the latest"),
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
      summary(events, all[end]),
      steps(events, message),
    );
  }

  return (chosen, message) => {
    if (!log.isLoaded) return null;
    const turn = chosen ?? log.events.findLast((event) => event.turn)?.turn;
    if (!turn) return empty("Each turn's steps, and why it ended, appear here.");
    const draw = (events) => view(events, turn, message, Boolean(chosen));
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

function openState(events) {
  const open = [...gatherCalls(events).values()].filter(({ opener, finished }) => opener && !finished);
  const asking = open.find((call) => callState(call)[0] === "warn");
  if (asking) return ["warn", `Waiting for approval of ${asking.name}`];
  return ["live", open.length ? `Running ${open[0].name}` : "With the model"];
}

function summary(events, ended) {
  const [started] = events;
  const [tone, headline] = ended ? ending(ended) : openState(events);
  const missing =
    ended?.can_complete === false && events.findLast((event) => event.missing)?.missing.join("; ");
  const scores = Object.entries(ended?.scores ?? {})
    .map((score) => score.join(" "))
    .join(", ");
  return h(
    "div.verdict",
    { class: tone },
    h("h3", null, badge(tone, headline)),
    ended && cause(ended) && h("p", null, cause(ended)),
    missing && h("p", null, `The gate found that ${missing}.`),
    facts({
      Source: ended?.source && code(ended.source),
      Exit: ended && code(ended.exit_reason.split(/(?=\()/).map((part) => [h("wbr"), part])),
      Began: [time(started.at), ended && `, took ${duration(secondsBetween(started.at, ended.at))}`],
      Tokens: ended && tokens(ended.usage),
      Scores: scores,
      Id: code(started.turn),
    }),
  );
}

function steps(events, message) {
  const context = { events, calls: gatherCalls(events) };
  return h(
    "ol.steps",
    null,
    events.map((event) => {
      const step = describeStep(event, context);
      return (
        step &&
        h(
          "li",
          { key: event.seq, class: message && event.message === message && "is-chosen" },
          h(
            "time",
            { datetime: event.at, title: event.at },
            duration(secondsBetween(events[0].at, event.at)),
          ),
          h("span.badge.mark", { class: step.tone ?? "idle" }),
          h(
            "div",
            null,
            h("p.title", null, step.title),
            step.quote && h("q", { dir: "auto" }, excerpt(step.quote)),
            step.code && code(step.code),
            step.detail && h("p.muted", null, step.detail),
          ),
        )
      );
    }),
  );
}
