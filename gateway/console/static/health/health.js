import { get, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, dotted, number } from "../lib/format.js";
import { watch } from "../lib/watch.js";
import { action, ago, aside, badge, code, empty, loaded, section, table } from "../lib/widgets.js";
import { plain } from "../lib/words.js";

const NODE_TONES = { up: "good", draining: "warn", lost: "bad" };
const CHANNEL_TONES = { connecting: "wait", stopped: "quiet", silent: "warn" };

export function createHealth(scope) {
  const own = { signal: scope.signal };
  const nodes = scope.isAdmin && watch(own, 3000, () => get(own, "v1/nodes"));
  const channels = watch(own, 3000, () => get(own, "v1/channels"));
  return () =>
    h(
      "div.column",
      null,
      h("h1", null, "Health"),
      nodes && section("Nodes", null, loaded(nodes, nodeList)),
      section("Channels", null, loaded(channels, channelList)),
      channels.data && pairings(channels),
    );
}

function nodeList({ nodes }) {
  return table(nodes, ({ name }) => name, {
    Node: ({ name, address, version }) => [name, aside(`${address}, version ${version}`)],
    State: ({ state }) => badge(NODE_TONES[state] ?? "idle", plain(state)),
    Started: ({ started_at: at }) => ago(at),
    "Last seen": ({ seen_at: at }) => ago(at),
    "Running turns#": ({ state, running_turns: running, max_running_turns: most }) =>
      state !== "lost" && `${number(running)} of ${number(most)}`,
  });
}

function channelList({ channels }) {
  if (!channels.length)
    return empty("No channels. Add one under ", code("[channels]"), " in the configuration.");
  return table(channels, ({ name }) => name, {
    Channel: ({ name, type, tenant, agent }) => [
      name,
      aside(dotted(type, `tenant ${tenant}`, `agent ${agent}`)),
    ],
    State: ({ state, healthy, detail }) => [
      badge(CHANNEL_TONES[state] ?? (healthy ? "good" : "bad"), plain(state)),
      detail && aside(detail),
    ],
    Node: ({ node }) => node,
    "Last heard": ({ heard_at: at }) => at && ago(at),
    "Paired senders": ({ senders }) =>
      senders.length > 0 &&
      h(
        "details",
        null,
        h("summary", null, count(senders.length, "sender")),
        senders.map(({ id, name }) => aside(dotted(name, id))),
      ),
  });
}

function pairings({ data, refresh }) {
  const asking = data.channels.flatMap((channel) =>
    channel.pairings.map((pairing) => ({ ...pairing, channel })),
  );
  const approve =
    ({ channel: { name }, code: given }) =>
    () =>
      post({}, path`v1/channels/${name}/senders`, { code: given }).finally(refresh);
  return (
    asking.length > 0 &&
    section(
      "Waiting to be paired",
      null,
      table(asking, (pairing) => `${pairing.channel.name}/${pairing.code}`, {
        Sender: ({ id, name }) => [name || id, name && aside(id)],
        Channel: ({ channel }) => channel.name,
        Code: (pairing) => code(pairing.code),
        Expires: ({ expires_at: at }) => ago(at),
        Action: (pairing) => action("Approve", approve(pairing)),
      }),
    )
  );
}
