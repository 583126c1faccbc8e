import { allow, connection, get } from "./api.js";
import { h } from "./dom.js";
import { dotted } from "./format.js";
import { createHealth } from "./health.js";
import { createJob } from "./job.js";
import { createJobs } from "./jobs.js";
import { forgetKey } from "./key.js";
import { createOutbox } from "./outbox.js";
import { currentRoute, go, href } from "./route.js";
import { createSessions } from "./sessions.js";
import { createTenants } from "./tenants.js";
import { createUsage } from "./usage.js";
import { slot, watch } from "./watch.js";
import { badge, empty, link, loaded, select } from "./widgets.js";

export function createShell(scope) {
  // Null for a tenant's key, which is not asked again.
  let isAdmin = true;
  const tenants = watch(scope, 10_000, async () => {
    const listed = isAdmin ? await get(scope, "v1/tenants?limit=1000").catch(allow(403)) : null;
    isAdmin = Boolean(listed);
    return listed?.tenants.map(({ id }) => id) ?? null;
  });
  // What is unsent, or only typed, outlives a change of view.
  const page = slot({ ...scope, outbox: createOutbox(scope), typed: new Map() });

  function content(route) {
    const tenant = isAdmin ? route.tenant : undefined;
    const key = JSON.stringify([tenant, route.view, route.view !== "sessions" && route.name]);
    const view = page(key, (own) => pageFor(route, isAdmin)({ ...own, tenant, isAdmin }, route.name));
    return h("main", { key, tabindex: -1, class: route.view !== "sessions" && "page" }, view(route));
  }

  return () => {
    const route = currentRoute();
    const titles = {
      sessions: "Sessions",
      jobs: "Jobs",
      tenants: isAdmin ? "Tenants" : "Usage",
      health: "Health",
    };
    const title = dotted(route.name, titles[route.view], "Turnkeeper");
    if (document.title !== title) document.title = title;
    return [
      h("button.skip", { onclick: skipToContent }, "Skip to content"),
      header(route, titles, tenants.data),
      connection.isLost &&
        h(
          "p.offline",
          { role: "status" },
          badge("warn", "Reconnecting…"),
          " The daemon does not answer, so this may be out of date.",
        ),
      tenants.data === undefined ? loaded(tenants) : content(route),
    ];
  };
}

function pageFor({ view, name }, isAdmin) {
  if (view === "sessions") return createSessions;
  if (view === "jobs") return name ? createJob : createJobs;
  if (view === "tenants") return isAdmin && !name ? createTenants : createUsage;
  if (view === "health") return createHealth;
  return () => () => empty("There is no such page. ", link(href({}), "Go to the sessions"), ".");
}

function header(route, titles, tenants) {
  const current = route.tenant ?? "default";
  const names = tenants ? [...new Set(["default", ...tenants, current])] : [];
  const tab = ([view, title]) =>
    h("a", { href: href({ view }), "aria-current": view === route.view && "page" }, title);
  const switchTo = (tenant) => go({ view: route.view, tenant });
  const isByTenant = ["sessions", "jobs"].includes(route.view);
  return h(
    "header.top",
    null,
    h("span.brand", null, h("img", { src: "console/icon.svg", alt: "" }), h("span", null, "Turnkeeper")),
    h("nav", { "aria-label": "Views" }, Object.entries(titles).map(tab)),
    isByTenant &&
      names.length > 1 &&
      select(
        "Tenant",
        current,
        names.map((name) => [name, name]),
        switchTo,
      ),
    h("button.plain", { onclick: () => forgetKey() }, "Sign out"),
  );
}

function skipToContent() {
  (document.getElementById("composer") ?? document.querySelector("main"))?.focus();
}
