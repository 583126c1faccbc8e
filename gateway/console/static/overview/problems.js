// The problems of `GET /v1/health` and of the admin's routes, in plain words.
import { count, dotted, sentence } from "../lib/format.js";
import { limitName } from "../lib/limits.js";
import { plain } from "../lib/words.js";

const TONES = { failing: "bad", warning: "warn", waiting: "wait" };
// For each kind: its noun, its headline when it is failing and when it is less, and the view that mends it.
const KINDS = {
  job: ["job", "The job is failing", "The job failed", "jobs"],
  delivery: ["destination", "Deliveries are stuck", "A delivery failed", "health"],
  channel: ["channel", "The channel is failing", "", "health"],
  pairing: ["pairing", "", "Let them in?", "health"],
  budget: ["budget", "The budget is used up", "The budget is running out", "usage"],
  model: ["model", "The model does not work", "", "setup"],
  mcp: ["MCP server", "The MCP server does not work", "", "setup"],
  agent: ["agent", "The agent is not in force", "", "setup"],
  turns: ["", "", "Turns have failed", "sessions"],
};
const PLACES = {
  job: (name) => ({ name }),
  model: (name) => ({ name: `models.${name}` }),
  mcp: (name) => ({ name: `mcp.${name}` }),
  agent: (name) => ({ name: `agents.${name}` }),
};

export const isFault = ({ severity }) => severity !== "waiting";

export function describeProblem({ severity, kind, name, cause, since, to, jobs }) {
  const [, failing, lesser, view = "health"] = KINDS[kind] ?? [];
  return {
    key: [kind, name, to].join("/"),
    name: kind === "budget" ? limitName(name) : dotted(name, to) || "Sessions",
    state: [TONES[severity], (severity === "failing" ? failing : lesser) || plain(severity)],
    at: since,
    detail: sentence(cause) + (jobs ? ` Affects ${count(jobs.length, "job")}: ${jobs.join(", ")}.` : ""),
    route: { view, ...PLACES[kind]?.(name) },
  };
}

export function describeTenant({ tenant, severity, problems, changed_at: at }) {
  const what = ([kind, times]) =>
    kind === "turns" ? "failed turns" : count(times, KINDS[kind]?.[0] ?? kind);
  return {
    key: tenant,
    name: tenant,
    state: [TONES[severity], plain(severity)],
    at,
    detail: `Trouble with ${Object.entries(problems).map(what).join(", ")}.`,
    route: { view: "overview", tenant },
  };
}

export const isTroubled = (node) => node.state === "lost" || node.shares_name;

export function describeNode({ id, name, address, state, seen_at: at }) {
  const isLost = state === "lost";
  return {
    key: id,
    name,
    state: isLost ? ["bad", "The node is lost"] : ["warn", "Another node has this name"],
    at: isLost && at,
    detail: address,
    route: { view: "health" },
  };
}
