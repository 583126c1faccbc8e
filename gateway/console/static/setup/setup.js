import { path, put, remove } from "../lib/api.js";
import { confirmed } from "../lib/confirm.js";
import { focusOn, h } from "../lib/dom.js";
import { randomHex } from "../lib/key.js";
import { KIND_NAMES } from "../lib/names.js";
import { go, href } from "../lib/route.js";
import { action, ago, aside, empty, link, loaded, section, table } from "../lib/widgets.js";
import { notAllowed, trouble, watchSetup } from "./definitions.js";
import { KINDS } from "./kinds.js";

export function createSetup(scope) {
  const watched = watchSetup(scope);

  async function discard(kind, { name, version }) {
    const { noun, onRemoval = "" } = KINDS[kind];
    if (!(await confirmed(`Delete the ${noun} ${name}? ${onRemoval}`, "Delete"))) return;
    await remove(scope, path`v1/config/${kind}/${name}?version=${version}`).finally(watched.refresh);
    focusOn(`#new-${kind}`);
  }

  const list = (kind, definitions) =>
    table(definitions, ({ name }) => name, {
      Name: ({ name }) => link(href({ view: "setup", name: `${kind}.${name}` }), name),
      Settings: (one) => [h("p", null, KINDS[kind].summary(one)), trouble(one)],
      Version: ({ version, updated_at: at }) => [version, aside(ago(at))],
      "Actions#": (one) =>
        h(
          "div.buttons",
          null,
          kind === "agents" &&
            !one.problem &&
            action("Chat", () => startChat(scope, one.name), { "aria-label": `Chat with ${one.name}` }),
          action("Delete", () => discard(kind, one), { class: "danger", "aria-label": `Delete ${one.name}` }),
        ),
    });

  function part(kind, { grants, [kind]: definitions }) {
    const { noun, purpose } = KINDS[kind];
    const isAllowed = grants.may_define.includes(kind);
    const add = () => go({ view: "setup", name: kind });
    return section(
      KIND_NAMES[kind],
      isAllowed && action(`New ${noun}`, add, { id: `new-${kind}`, harmless: true }),
      !isAllowed && empty(notAllowed(scope, kind)),
      definitions.length ? list(kind, definitions) : isAllowed && empty(`None yet. ${purpose}`),
    );
  }

  function parts(setup) {
    const kinds = Object.keys(KINDS);
    if (!setup.grants.may_define.length && kinds.every((kind) => !setup[kind].length))
      return empty(notAllowed(scope));
    return kinds.map((kind) => part(kind, setup));
  }

  return () =>
    h(
      "div.column.setup",
      null,
      h("h1", null, "Setup"),
      h(
        "p.muted",
        null,
        `What the tenant ${scope.tenant} defines for itself, beside what the operator gives it.`,
      ),
      loaded(watched, parts),
    );
}

async function startChat(scope, agent) {
  const name = `${agent}-${randomHex(3)}`;
  await put(scope, path`v1/sessions/${name}`, { agent });
  if (!scope.signal.aborted) go({ view: "sessions", name });
}
