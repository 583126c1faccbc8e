import { path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dotted, excerpt } from "../lib/format.js";
import { href } from "../lib/route.js";
import { action, ago, badge, link } from "../lib/widgets.js";
import { toolOutcome, verdict } from "../lib/words.js";
import { focusComposer } from "./composer.js";

const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Cf}]/gu;
const PARTS = {
  "tool.started": "started",
  "tool.requested": "requested",
  "tool.finished": "finished",
  "approval.requested": "request",
  "approval.resolved": "resolution",
};

export const callKey = ({ turn, call }) => `${turn}/${call}`;

/** Joins each call's events. `opener` is the first of them that the log has. */
export function gatherCalls(events) {
  const calls = new Map();
  const add = (key, fields) => calls.set(key, { ...calls.get(key), ...fields });
  for (const event of events) {
    for (const { id, name, arguments: raw } of event.calls ?? [])
      add(callKey({ ...event, call: id }), { name, raw });
    if (!PARTS[event.type]) continue;
    const known = calls.get(callKey(event)) ?? {};
    add(callKey(event), {
      opener: known.opener ?? event,
      name: known.name ?? event.name ?? "tool",
      arguments: known.arguments ?? event.arguments,
      [PARTS[event.type]]: event,
    });
  }
  return calls;
}

export const openCalls = (calls) => [...calls.values()].filter(({ opener, finished }) => opener && !finished);

export function callSubject(given = {}) {
  const values = Object.values(given);
  const subject = given.command ?? given.path ?? (values.length === 1 ? values[0] : given);
  return values.length ? excerpt(typeof subject === "string" ? subject : JSON.stringify(subject)) : "";
}

export function callState({ finished, started, requested, request, resolution }) {
  if (finished) return toolOutcome(finished.status);
  if (request && request.approval !== resolution?.approval) return ["warn", "Needs approval"];
  if (requested) return ["wait", "With the caller"];
  return started ? ["live", "Running"] : ["wait", "Waiting"];
}

export function toolCall(call) {
  const { name, finished, resolution, started, requested } = call;
  const exit = finished?.exit_code != null && `exit code ${finished.exit_code}`;
  return h(
    "details.tool",
    { key: callKey(call.opener) },
    h(
      "summary",
      null,
      h("b", null, name),
      h("code", null, callSubject(call.arguments)),
      badge(...callState(call)),
    ),
    call.arguments ? argumentList(call.arguments) : call.raw && h("pre", null, call.raw),
    finished?.output &&
      h(
        "dl.arguments",
        null,
        h("dt", null, "Output"),
        h("dd", null, h("pre.output", { tabindex: 0 }, finished.output)),
      ),
    h(
      "p.muted",
      null,
      dotted(
        started && `${started.fact.risk} risk`,
        requested && "Run by the caller",
        resolution && verdict(resolution),
        exit,
      ),
    ),
  );
}

export function approvalCard({ scope, name }, request) {
  const answer = (approve) => async () => {
    await post(scope, path`v1/sessions/${name}/approvals/${request.approval}`, { approve });
    const focus = document.activeElement;
    if (focus === document.body || focus.closest(".approval")) focusComposer();
  };
  return h(
    "section.approval",
    { key: request.approval, "aria-label": `Approval of ${request.name}` },
    h(
      "header",
      null,
      badge("warn", `Approve ${request.name}?`),
      h("span.muted", null, `${request.risk} risk · expires `, ago(request.expires_at)),
    ),
    request.child &&
      h("p", null, "Asked by the delegate ", link(href({ name: request.child }), request.child)),
    argumentList(request.arguments),
    h(
      "div.buttons",
      null,
      action("Deny", answer(false), { subject: request.approval }),
      action("Approve", answer(true), { class: "primary", subject: request.approval }),
    ),
  );
}

/** In full, and with the characters spelled out that could hide or reorder a part of a command. */
function argumentList(given) {
  const spelled = (text) => text.replace(INVISIBLE, (mark) => `\\u{${mark.codePointAt(0).toString(16)}}`);
  return h(
    "dl.arguments",
    null,
    Object.entries(given).map(([name, value]) => [
      h("dt", null, spelled(name)),
      h(
        "dd",
        null,
        h("pre", null, spelled(typeof value === "string" ? value : JSON.stringify(value, null, 2))),
      ),
    ]),
  );
}
