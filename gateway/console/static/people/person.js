import { allow, get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { downloadExport } from "../lib/export.js";
import { href } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { action, ago, aside, badge, empty, link, loaded, section, table } from "../lib/widgets.js";
import { sessionState } from "../lib/words.js";
import { limitTable } from "../usage/limits.js";
import { lastDays } from "../usage/periods.js";
import { dailyPlots, plots } from "../usage/plots.js";
import { usageUrl } from "../usage/report.js";
import { totalsOf } from "../usage/tables.js";
import { createErasure } from "./erasure.js";
import { createMemories } from "./memories.js";

const DAYS = 30;
const MAX_SESSIONS = 10;
const CHAT_ID = /^[\w.-]+:[\w.@-]+$/;

export function createPerson(scope, id) {
  const memories = createMemories(scope, id);
  const sessions = watch(scope, 10_000, () => readSessions(scope, id));
  const usage = watch(scope, 10_000, () => get(scope, usageUrl({ ...lastDays(DAYS), sender: id })));
  const erasure = createErasure(scope, id, () => [memories, sessions, usage].forEach((one) => one.refresh()));
  const fileName = `export-${id.replace(/[^\w.@-]+/g, "_").slice(0, 100)}`;
  const all = link(href({ view: "sessions", query: { owner: id } }), "All that they own");
  return () =>
    h(
      "div.column.person",
      null,
      link(href({ view: "people" }), "‹ People"),
      h(
        "header",
        null,
        h("h1", null, h("bdi.person-id", null, id)),
        h(
          "div.buttons",
          null,
          action("Export", () => downloadExport(scope, fileName, id)),
          erasure.button(),
        ),
      ),
      erasure.progress(),
      section("Memories", null, memories.draw()),
      section(
        "Sessions",
        sessions.data?.hasMore && all,
        loaded(sessions, (data) => sessionList(data, id)),
      ),
      section(`Usage in the last ${DAYS} days (UTC)`, null, loaded(usage, spending)),
    );
}

/** A chat's session is owned under the name that the person shows there, but is often named as their id. */
async function readSessions(scope, id) {
  const query = new URLSearchParams({ owner: id, order: "recent", limit: MAX_SESSIONS });
  const { sessions, next } = await get(scope, `v1/sessions?${query}`);
  const mayHaveChat = CHAT_ID.test(id) && !sessions.some((session) => session.id === id);
  const chat = mayHaveChat && (await get(scope, path`v1/sessions/${id}`).catch(allow(404)));
  return { sessions: chat ? [chat, ...sessions] : sessions, hasMore: Boolean(next) };
}

function sessionList({ sessions }, id) {
  if (!sessions.length)
    return empty(
      id.includes(":")
        ? "None is listed under this id. An export also finds their chats."
        : "They own no session.",
    );
  return table(sessions, (session) => session.id, {
    Session: ({ id: name, title }) => [link(href({ name }), name), title && aside(h("bdi", null, title))],
    State: (session) => badge(...sessionState(session)),
    "Last active": ({ updated_at: at }) => ago(at),
  });
}

function spending({ usage: rows, limits }) {
  const own = Object.entries(limits).filter(([name]) => name.startsWith("sender_"));
  const daily = { cost: limits.sender_spend_per_day?.limit };
  return [
    rows.length ? totalsOf(rows) : empty("They have used nothing."),
    own.length > 0 && limitTable(Object.fromEntries(own)),
    rows.length > 0 &&
      plots(dailyPlots({ period: lastDays(DAYS), totals: rows, rest: "This person", limits: daily })),
  ];
}
