import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dotted, number } from "../lib/format.js";
import { watch } from "../lib/watch.js";
import { ago, aside, badge, code, empty, loaded, section, table } from "../lib/widgets.js";
import { plain } from "../lib/words.js";
import { createDeliveries } from "./deliveries.js";
import { createSenders } from "./senders.js";

const NODE_TONES = { up: "good", draining: "warn", lost: "bad" };
const CHANNEL_TONES = { connecting: "wait", stopped: "quiet", silent: "warn" };

export function createHealth(scope) {
  const nodes = scope.isAdmin && watch(scope, 3000, () => get(scope, "v1/nodes"));
  const channels = watch(scope, 3000, () => get(scope, "v1/channels"));
  const senders = createSenders(channels);
  const deliveries = createDeliveries(scope);
  return () =>
    h(
      "div.column",
      null,
      h("h1", null, "Health"),
      nodes && section("Nodes", null, loaded(nodes, nodeList)),
      section("Channels", null, loaded(channels, channelList)),
      channels.data && senders(),
      deliveries(),
    );
}

function nodeList({ nodes }) {
  return table(nodes, ({ id }) => id, {
    Node: ({ name, address, version }) => [name, aside(`${address}, version ${version}`)],
    State: ({ state, shares_name: sharesName }) => [
      badge(NODE_TONES[state] ?? "idle", plain(state)),
      sharesName && aside(badge("warn", "Shares its name"), " Give each its own ", code("server.node"), "."),
    ],
    Started: ({ started_at: at }) => ago(at),
    "Last seen": ({ seen_at: at }) => ago(at),
    "Running turns#": ({ state, running_turns: running, max_running_turns: most }) =>
      state !== "lost" && `${number(running)} of ${number(most)}`,
  });
}

function channelList({ channels }) {
  if (!channels.length) return empty("No channels.");
  return table(channels, ({ tenant, name }) => `${tenant}/${name}`, {
    Channel: ({ name, type, tenant, agent }) => [
      name,
      aside(dotted(type, `tenant ${tenant}`, agent && `agent ${agent}`)),
    ],
    State: ({ state, healthy, detail }) => [
      state === "outbound" && !healthy
        ? badge("bad", "Failing")
        : badge(CHANNEL_TONES[state] ?? (healthy ? "good" : "bad"), plain(state)),
      detail && aside(detail),
    ],
    Node: ({ node }) => node,
    "Last heard": ({ heard_at: at }) => at && ago(at),
  });
}
