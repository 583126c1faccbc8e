// The head of a timeline: how the turn ended, or what it waits for.
import { h } from "../lib/dom.js";
import { count, dotted, tokens } from "../lib/format.js";
import { badge, code, facts, time } from "../lib/widgets.js";
import { cause, ending, toolOutcome } from "../lib/words.js";
import { elapsed } from "./steps.js";
import { callState, openCalls } from "./tool-call.js";

export function turnSummary(events, calls) {
  const last = (wanted) => events.findLast(({ type }) => type === wanted);
  const [started] = events;
  const [ended, decided, configured] = ["turn.ended", "completion.decided", "turn.configured"].map(last);
  const [tone, headline] = ended ? ending(ended) : openState(openCalls(calls));
  const missing = ended?.can_complete === false && decided?.missing.join("; ");
  return h(
    "div.verdict",
    { class: tone },
    h("h3", null, badge(tone, headline)),
    ended && cause(ended) && h("p", null, cause(ended)),
    missing && !cause(ended).includes(missing) && h("p", null, `The gate found that ${missing}.`),
    facts({
      Source: ended?.source && code(ended.source),
      Exit: ended && code(ended.exit_reason.split(/(?=\()/).map((part) => [h("wbr"), part])),
      Began: [time(started.at), ended && `, took ${elapsed(started, ended)}`],
      Agent: dotted(started.agent, configured && `version ${configured.version}`),
      Tokens: ended && tokens(ended.usage),
      Actions: ended?.actions && actions(ended.actions),
      Removed: decided?.removed && count(decided.removed, "unbacked sentence"),
      Scores: Object.entries(ended?.scores ?? {})
        .map((score) => score.join(" "))
        .join(", "),
      Id: code(started.turn),
      Trace: started.trace && code(started.trace),
    }),
  );
}

function openState(open) {
  const asking = open.find((call) => callState(call)[0] === "warn");
  if (asking) return ["warn", `Waiting for approval of ${asking.name}`];
  if (!open.length) return ["live", "With the model"];
  const names = [...new Set(open.map(({ name }) => name))].join(", ");
  const isCallers = open.every(({ requested }) => requested);
  return isCallers ? ["wait", `Waiting for the caller to run ${names}`] : ["live", `Running ${names}`];
}

function actions(made) {
  if (!made.length) return "None: no call changed anything";
  const row = ({ name, effect, status }) => {
    const [tone, outcome] = toolOutcome(status);
    return h("li", null, badge(tone, dotted(name, effect !== name && effect, outcome.toLowerCase())));
  };
  return h("ul", null, made.map(row));
}
