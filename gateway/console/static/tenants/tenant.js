import { allow, get, path, put, remove } from "../lib/api.js";
import { confirmed } from "../lib/confirm.js";
import { focusOn, h } from "../lib/dom.js";
import { downloadExport } from "../lib/export.js";
import { createForm } from "../lib/form.js";
import { announce } from "../lib/notices.js";
import { go, href } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { action, badge, code, empty, link, loaded, section } from "../lib/widgets.js";
import { createKeys } from "./keys.js";
import { limitFacts, limitFields, limitsIn, operatorsAgents, valuesOf } from "./limits.js";

const PLACES = { overview: "Overview", sessions: "Sessions", jobs: "Jobs", setup: "Setup", usage: "Usage" };

export function createTenant({ signal, refreshViewer }, name) {
  // It acts for no tenant, since the one in the address may have been erased.
  const scope = { signal };
  const url = () => path`v1/tenants/${name}`;
  const watched = watch(scope, 5000, () => get(scope, url()).catch(allow(404)));
  const keys = createKeys(scope, name, watched.refresh);
  let form = null;

  function closeForm() {
    form = null;
    focusOn("#edit-limits");
  }

  async function edit() {
    const initial = valuesOf(watched.data);
    const agents = [...new Set([...(await operatorsAgents(scope)), ...initial.agents])];
    form = createForm({
      title: "Limits",
      verb: "Save",
      initial,
      fields: () => limitFields(agents),
      submit: (values) => save(limitsIn(initial), limitsIn(values)),
      cancel: closeForm,
    });
  }

  /** Sends only what was changed here, so that it undoes no other admin's change. */
  async function save(before, after) {
    const isChanged = ([limit, value]) => JSON.stringify(value) !== JSON.stringify(before[limit]);
    const changes = Object.fromEntries(Object.entries(after).filter(isChanged));
    const question = `Erase each session of ${name} that is idle for ${changes.retention}, also those that already are?`;
    if (changes.retention && !(await confirmed(question, "Save and erase"))) return;
    await get(scope, url()); // A PUT would bring an erased tenant back.
    watched.data = await put(scope, url(), changes);
    watched.refresh();
    announce("The limits are saved.");
    closeForm();
  }

  const exportAll = () => downloadExport({ tenant: name }, name);

  async function erase() {
    const question = `Erase ${name} for good, with its sessions, files, memories, jobs, setup and usage? Its keys stop working at once.`;
    if (!(await confirmed(question, "Erase"))) return;
    await remove(scope, url()).finally(watched.refresh);
    refreshViewer();
    if (!signal.aborted) go({ view: "tenants", tenant: null });
  }

  function page(tenant) {
    if (!tenant) return [empty("There is no such tenant."), form?.()];
    if (tenant.erasing) return [empty(badge("warn", "Being erased"), " Its keys no longer work."), form?.()];
    const { configured } = tenant;
    return [
      h(
        "nav.links.places",
        { "aria-label": "This tenant" },
        Object.entries(PLACES).map(([view, title]) => link(href({ view, tenant: name }), title)),
      ),
      configured && whyReadOnly(name),
      section(
        "Limits",
        !configured && !form && action("Edit", edit, { id: "edit-limits", harmless: true }),
        form ? form() : h("div.card.limits", null, limitFacts(tenant)),
      ),
      keys(tenant),
      section(
        "Data",
        null,
        h(
          "div.card.deed",
          null,
          h("p", null, "An export has all that is this tenant's, as JSON lines, without keys or secrets."),
          h(
            "div.buttons",
            null,
            action("Export", exportAll),
            !configured && action("Erase", erase, { class: "danger" }),
          ),
        ),
      ),
    ];
  }

  return () =>
    h(
      "div.column",
      null,
      link(href({ view: "tenants" }), "‹ Tenants"),
      h("h1", null, name),
      loaded(watched, page),
    );
}

function whyReadOnly(name) {
  return h(
    "p.remark",
    null,
    name === "default" ? "This is the admin's own tenant" : "This tenant is defined in the configuration",
    ", so it cannot be changed or erased here. Edit ",
    code(`[tenants.${name.includes(".") ? `"${name}"` : name}]`),
    " in the configuration file, and reload the daemon.",
  );
}
