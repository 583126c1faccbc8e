// Is anything wrong, and who is affected?
import { callSubject } from "../chat/tool-call.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, dotted, number, relative } from "../lib/format.js";
import { go, href } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { action, badge, link, loaded, onSubmit, problem, section } from "../lib/widgets.js";
import { cause, dropped, ending } from "../lib/words.js";
import { startChat } from "../sessions/session-list.js";
import { watchFeed } from "./feed.js";
import { createIncidents } from "./incidents.js";
import { createLastEvents } from "./last-events.js";
import {
  budgetName,
  describeNode,
  describeProblem,
  describeTenant,
  isFault,
  isTroubled,
} from "./problems.js";

const TENANTS_LISTED = 200;
const dollars = new Intl.NumberFormat("en-US", {
  style: "currency",
  currency: "USD",
  maximumFractionDigits: 4,
});

export function createOverview(scope) {
  const health = watch(scope, 3000, () => get(scope, "v1/health"));
  const service = scope.isAdmin
    ? watch(scope, 5000, () => readService(scope))
    : { data: { nodes: [], tenants: [] } };
  const feed = watchFeed(scope);
  const incidents = createIncidents();
  const lastEvent = createLastEvents(scope);

  const ofSession = ({ id, title }, rest, turn) => ({
    key: id,
    name: id,
    detail: title,
    route: { name: id, turn },
    ...rest,
  });

  function describeApproval({ id, tool, expires_at: expiry, session }) {
    const asked = lastEvent(
      session,
      ({ type, approval }) => type === "approval.requested" && approval === id,
    );
    const detail = dotted(callSubject(asked?.arguments), `expires ${relative(expiry)}`);
    return ofSession(session, { key: id, state: ["warn", `Approve ${tool}?`], at: asked?.at, detail });
  }

  function describeCall({ id, tool, expires_at: expiry, session }) {
    const detail = `Times out ${relative(expiry)}.`;
    return ofSession(session, {
      key: `${session.id}/${id}`,
      state: ["wait", `The caller must run ${tool}`],
      detail,
    });
  }

  function describeEnding(session) {
    const ended = lastEvent(session, ({ type }) => type === "turn.ended");
    const detail = (ended && cause(ended)) || session.title;
    return ofSession(
      session,
      { state: ending(session.last_ending), at: session.updated_at, detail },
      ended?.turn,
    );
  }

  function state({ problems, approvals, calls, running, counts, endings, budgets }) {
    const cut = (total) => ({
      total: counts.exact ? total : `${number(total)} or more`,
      all: { query: { state: "running" } },
    });
    const { nodes = [], tenants = [], next } = service.data ?? {};
    const worstFirst = tenants.toSorted((one, other) => one.severity.localeCompare(other.severity));
    return [
      verdict(health.data, service.data),
      problem(service.error),
      incidents("Nodes", nodes, describeNode),
      incidents("Problems", problems.filter(isFault), describeProblem, { atFirst: 10 }),
      incidents(
        "Other tenants that are affected",
        worstFirst,
        describeTenant,
        next ? { total: `${tenants.length} or more` } : {},
      ),
      incidents("Waiting for approval", approvals, describeApproval, {
        total: counts.approvals,
        all: { query: { state: "approval" } },
      }),
      incidents(
        "Waiting to be paired",
        problems.filter((one) => !isFault(one)),
        describeProblem,
      ),
      incidents("Waiting for the caller", calls, describeCall, cut(counts.calls)),
      incidents(
        "Running",
        running,
        (one) => ofSession(one, { state: ["live", "Running"] }),
        cut(counts.running),
      ),
      incidents("Turns that did not complete", endings, describeEnding),
      budgets.length > 0 &&
        section(
          "Budgets",
          link(href({ view: "usage" }), "Usage"),
          h("ul.budgets.card", null, budgets.map(budget)),
        ),
    ];
  }

  /** These are no state of a session, so only the feed has them. */
  function history(events) {
    const latest = (isWanted) => events.filter(isWanted).reverse();
    const ofEvent = ({ cursor, session, at, turn, message }, rest) => ({
      key: cursor,
      name: session,
      at,
      route: { name: session, turn, message },
      ...rest,
    });
    return [
      incidents(
        "Recent answers that fell short",
        latest((e) => e.status === "completed" && ending(e)[0] !== "good"),
        (e) => ofEvent(e, { state: ending(e), detail: cause(e) || e.shortfall }),
      ),
      incidents(
        "Recently dropped messages",
        latest((e) => e.type === "message.dropped"),
        (e) =>
          ofEvent(
            { ...e, turn: undefined },
            { state: ["quiet", dropped(e.reason)], detail: e.excerpt || e.message },
          ),
      ),
    ];
  }

  return () =>
    h(
      "div.overview",
      null,
      h(
        "div.column",
        null,
        h("header", null, h("h1", null, "Overview"), action("Start a chat", startChat, { class: "primary" })),
        h("div", null, loaded(health, state), health.data && history(feed.data ?? [])),
        section("Where is that message?", null, finder()),
      ),
    );
}

async function readService(scope) {
  const [{ nodes }, { tenants, next }] = await Promise.all([
    get(scope, "v1/nodes"),
    get(scope, `v1/health/tenants?limit=${TENANTS_LISTED}`),
  ]);
  return {
    nodes: nodes.filter(isTroubled),
    tenants: tenants.filter(({ tenant }) => tenant !== scope.tenant),
    next,
  };
}

/** It says that all is well only once it knows of the nodes and the other tenants too. */
function verdict({ status, problems, counts }, service) {
  const { nodes = [], tenants = [], next } = service ?? {};
  const faults = problems.filter(isFault);
  const parts = [
    faults.length && count(faults.length, "problem"),
    nodes.length && `${count(nodes.length, "node")} to look at`,
    tenants.length && `${count(tenants.length, "other tenant")}${next ? " or more" : ""} affected`,
    counts.approvals && `${count(counts.approvals, "approval")} waiting`,
    problems.length > faults.length && "someone waiting to be paired",
  ].filter(Boolean);
  const isFailing =
    status === "failing" ||
    nodes.some(({ state }) => state === "lost") ||
    tenants.some(({ severity }) => severity === "failing");
  const [tone, words] = isFailing
    ? ["bad", "Something is failing."]
    : parts.length
      ? ["warn", "Something needs attention."]
      : service
        ? ["good", "Nothing needs attention."]
        : ["wait", "Looking…"];
  return h(
    "p.verdict-line",
    { class: tone, role: "status" },
    badge(tone, words),
    h("span", null, dotted(...parts)),
  );
}

function budget({ name, used, limit, renews_on: renewal }) {
  const show = name === "tokens_per_day" ? number : dollars.format;
  return h(
    "li",
    { key: name, class: used >= limit ? "bad" : used >= 0.8 * limit && "warn" },
    h("span.name", null, budgetName(name)),
    h("progress", { value: limit ? used / limit : 1, "aria-label": budgetName(name) }),
    h("span", null, `${show(used)} of ${show(limit)}`),
    h("span.muted", null, `Renewed ${relative(`${renewal}T00:00:00Z`)}`),
  );
}

function finder() {
  const field = (label, name) =>
    h(
      "label",
      null,
      h("span", null, label),
      h("input", { name, required: true, autocapitalize: "none", autocomplete: "off", spellcheck: "false" }),
    );
  const find = ({ name, message }) => go({ name: name.trim(), message: message.trim() });
  return h(
    "form.fields",
    { onsubmit: onSubmit(find) },
    field("Session", "name"),
    field("Message id", "message"),
    h("button", null, "Find"),
  );
}
