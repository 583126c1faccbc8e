import { get, path, post } from "../lib/api.js";
import { focusOn, h } from "../lib/dom.js";
import { createForm, FieldError } from "../lib/form.js";
import { count } from "../lib/format.js";
import { requireName } from "../lib/names.js";
import { go, href } from "../lib/route.js";
import { watchPages } from "../lib/watch.js";
import { action, aside, badge, empty, link, loaded, pager, table, VERBATIM } from "../lib/widgets.js";
import { limitFields, limitsIn, limitsInBrief, operatorsAgents } from "./limits.js";

const PAGE = 25;

export function createTenants({ signal, refreshViewer }) {
  // It acts for no tenant, since the one in the address may have been erased.
  const scope = { signal };
  let search = "";
  let form = null;
  const pages = watchPages(scope, 10_000, (after) =>
    get(scope, path`v1/tenants?limit=${PAGE}&search=${search.trim()}&after=${after}`),
  );

  async function create(values) {
    const body = { id: requireName("id", values.id), ...limitsIn(values) };
    await post(scope, "v1/tenants", body).catch((error) => {
      throw error.status === 409 ? new FieldError("id", error.message) : error;
    });
    refreshViewer();
    if (!signal.aborted) go({ view: "tenants", name: body.id });
  }

  async function openForm() {
    const agents = await operatorsAgents(scope);
    form = createForm({
      title: "New tenant",
      verb: "Create",
      initial: { agents: agents.filter((name) => name === "default") },
      fields: () => [{ name: "id", label: "Name", help: "It cannot be changed." }, ...limitFields(agents)],
      submit: create,
      cancel() {
        form = null;
        focusOn("#new-tenant");
      },
    });
  }

  function oninput({ target }) {
    search = target.value;
    pages.toFirst();
  }

  const finder = () =>
    h(
      "div.tenant-search",
      null,
      h("input", {
        type: "search",
        value: search,
        placeholder: "Part of a name",
        "aria-label": "Find a tenant",
        maxlength: 64,
        ...VERBATIM,
        oninput,
      }),
      h("span.muted", { role: "status" }, pages.data && count(pages.data.total, "tenant")),
    );

  return () =>
    h(
      "div.column",
      null,
      h(
        "header",
        null,
        h("h1", null, form ? "New tenant" : "Tenants"),
        !form && action("New tenant", openForm, { id: "new-tenant", class: "primary", harmless: true }),
      ),
      form ? form() : [finder(), loaded(pages, list), pager(pages)],
    );
}

function list({ tenants }) {
  if (!tenants.length) return empty("No tenant's name has that in it.");
  return table(tenants, ({ id }) => id, {
    Tenant: ({ id, erasing, configured, keys }) => [
      link(href({ view: "tenants", name: id }), id),
      aside(
        erasing
          ? badge("warn", "Being erased")
          : configured
            ? "In the configuration"
            : count(keys.length, "key"),
      ),
    ],
    Limits: limitsInBrief,
    Open: ({ id, erasing }) =>
      !erasing &&
      h(
        "span.links",
        null,
        link(href({ view: "sessions", tenant: id }), "Sessions"),
        link(href({ view: "usage", tenant: id }), "Usage"),
      ),
  });
}
