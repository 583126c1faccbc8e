// What a tenant has defined, and what it may.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { href } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { badge, link } from "../lib/widgets.js";
import { KINDS } from "./kinds.js";

/** The data has `grants`, and the definitions of each kind. */
export function watchSetup(scope) {
  return watch(scope, 10_000, async () => {
    const setup = { grants: await get(scope, "v1/grants") };
    // One at a time, so that the other tabs still get a connection.
    for (const kind of Object.keys(KINDS)) Object.assign(setup, await get(scope, `v1/config/${kind}`));
    return setup;
  });
}

export function trouble({ problem, failure }) {
  const cause = problem ?? failure;
  return (
    cause && [badge("bad", problem ? "Not in force" : "Failing"), h("span.cause", null, sentence(cause))]
  );
}

/** Of one `kind`, or of any. */
export function notAllowed({ isAdmin, tenant }, kind) {
  return [
    `This tenant may not define ${kind ? `${KINDS[kind].noun}s` : "agents, models, MCP servers or channels"}. `,
    isAdmin ? link(href({ view: "tenants", name: tenant }), "Allow it") : "The operator can allow it",
    ".",
  ];
}
