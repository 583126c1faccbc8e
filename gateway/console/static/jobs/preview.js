import { request } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { sleep, slot } from "../lib/watch.js";
import { badge } from "../lib/widgets.js";
import { zonedTime } from "../lib/zones.js";
import { scheduleOf } from "./fields.js";

const TYPING_PAUSE_MS = 200;

/** The coming times of a form's schedule, as the server reads it. */
export function createPreview(scope) {
  const latest = slot(scope);
  let shown = null;

  async function ask(inner, values) {
    await sleep(TYPING_PAUSE_MS);
    const answer = await timesOf(inner, values).catch(({ message }) =>
      badge("warn", sentence(message.replace(/^[\w.]+: /, ""))),
    );
    if (inner.signal.aborted) return;
    shown = answer;
    redraw();
  }

  return (values) => {
    const typed = [values.kind, values[`schedule.${values.kind}`], values["schedule.timezone"]];
    latest(JSON.stringify(typed), (inner) => ask(inner, values));
    return h(
      "div.next-times",
      { role: "status", "aria-label": "Next times" },
      h("b", null, "Next times"),
      shown,
    );
  };
}

async function timesOf(scope, values) {
  const schedule = scheduleOf(values);
  const { times } = await request("POST", "v1/schedules/preview", { ...scope, body: { schedule } });
  const items = times.map((at) => h("li", null, zonedTime(at, schedule.timezone)));
  return h("ol", null, items);
}
