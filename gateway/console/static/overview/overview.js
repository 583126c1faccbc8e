// Is anything wrong, and who is affected?
import { callSubject } from "../chat/tool-call.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dotted, number, relative } from "../lib/format.js";
import { limitFormat, limitName, NEARLY_USED } from "../lib/limits.js";
import { go, href } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { action, link, loaded, onSubmit, problem, section, VERBATIM } from "../lib/widgets.js";
import { cause, dropped, ending } from "../lib/words.js";
import { startChat } from "../sessions/session-list.js";
import { watchFeed } from "./feed.js";
import { createIncidents } from "./incidents.js";
import { createLastEvents } from "./last-events.js";
import { describeNode, describeProblem, describeTenant, isFault, isTroubled } from "./problems.js";
import { verdict } from "./verdict.js";

const TENANTS_LISTED = 200;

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
      "div.column.overview",
      null,
      h("header", null, h("h1", null, "Overview"), action("Start a chat", startChat, { class: "primary" })),
      h("div", null, loaded(health, state), health.data && history(feed.data ?? [])),
      section("Where is that message?", null, finder()),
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

function budget({ name, used, limit, renews_on: renewal }) {
  const show = limitFormat(name);
  return h(
    "li",
    { key: name, class: used >= limit ? "bad" : used >= NEARLY_USED * limit && "warn" },
    h("span.name", null, limitName(name)),
    h("progress", { value: limit ? used / limit : 1, "aria-label": limitName(name) }),
    h("span", null, `${show(used)} of ${show(limit)}`),
    h("span.muted", null, `Renews ${relative(`${renewal}T00:00:00Z`)}`),
  );
}

function finder() {
  const field = (label, name) =>
    h("label", null, h("span", null, label), h("input", { name, required: true, ...VERBATIM }));
  const find = ({ name, message }) => go({ name: name.trim(), message: message.trim() });
  return h(
    "form.fields",
    { onsubmit: onSubmit(find) },
    field("Session", "name"),
    field("Message id", "message"),
    h("button", null, "Find"),
  );
}
