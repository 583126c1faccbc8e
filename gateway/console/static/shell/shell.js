import { createOutbox } from "../chat/outbox.js";
import { connection, get } from "../lib/api.js";
import { afterDraw, h } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { forgetKey } from "../lib/key.js";
import { currentRoute, go, href, setHomeTenant } from "../lib/route.js";
import { slot, watch } from "../lib/watch.js";
import { badge, empty, link, loaded, select } from "../lib/widgets.js";
import { VIEWS } from "./views.js";

const TENANTS_IN_MENU = 100;

/** A view's scope has `tenant`, `isAdmin` and `signal`, and `refreshViewer` for when it changes a tenant. */
export function createShell(scope) {
  const viewer = watch(scope, 10_000, async () => {
    const { tenant, admin } = await get(scope, "v1/me");
    const listed = admin ? await get(scope, `v1/tenants?limit=${TENANTS_IN_MENU}`) : { tenants: [] };
    setHomeTenant(admin && listed.tenants.length < 2 ? undefined : tenant);
    return { tenant, isAdmin: admin, tenants: listed.tenants.map(({ id }) => id) };
  });
  // What is unsent outlives a change of view.
  const page = slot({
    ...scope,
    outbox: createOutbox(scope),
    refreshViewer: viewer.refresh,
  });

  function content(route, { tenant: own, isAdmin }) {
    const tenant = route.tenant ?? own;
    const view = viewFor(route, own, isAdmin);
    const name = view.one ? route.name : undefined;
    const key = JSON.stringify([tenant, route.view, name, view.title]);
    const draw = page(key, (inner) => (name ? view.one : view.list)({ ...inner, tenant, isAdmin }, name));
    return h("main", { key, tabindex: -1, class: !view.fillsTheScreen && "page" }, draw(route));
  }

  addEventListener("resize", showCurrentTab, { signal: scope.signal });
  let shownAddress;
  return () => {
    if (viewer.data && shownAddress !== location.hash) {
      afterDraw(showCurrentTab);
      if (shownAddress !== undefined) afterDraw(catchFocus);
      shownAddress = location.hash;
    }
    const route = currentRoute();
    const title = dotted(route.name, VIEWS[route.view]?.title, "Turnkeeper");
    if (document.title !== title) document.title = title;
    return [
      h("button.skip", { onclick: skipToContent }, "Skip to content"),
      header(route, viewer.data),
      connection.isLost &&
        h(
          "p.offline",
          { role: "status" },
          badge("warn", "Reconnecting…"),
          " The daemon does not answer, so this may be out of date.",
        ),
      viewer.data ? content(route, viewer.data) : h("main", null, loaded(viewer)),
    ];
  };
}

function viewFor({ view, name, tenant }, own, isAdmin) {
  if (!Object.hasOwn(VIEWS, view)) return deadEnd("No such page", "The address may be mistyped.", own);
  const asked = view === "tenants" ? name : (tenant ?? own);
  if (isAdmin || (asked === own && view !== "tenants")) return VIEWS[view];
  if (asked === own) return { ...VIEWS.usage, one: undefined };
  const whose = asked ? `the tenant ${asked}` : "the admin";
  return deadEnd("Not your page", `This link is for ${whose}, and you are signed in as ${own}.`, own);
}

function deadEnd(title, cause, tenant) {
  const home = link(href({ view: "overview", tenant }), "Go to your overview");
  return {
    title: cause,
    list: () => () => h("div.column", null, h("h1", null, title), empty(cause, " ", home, ".")),
  };
}

function header(route, { tenant: own, isAdmin, tenants } = { tenants: [] }) {
  const tenant = isAdmin ? route.tenant : own;
  const names = isAdmin ? [...new Set([own, ...tenants, tenant ?? own])] : [];
  const tab = ([view, { title, isForAdmin }]) =>
    (isAdmin || !isForAdmin) &&
    h("a", { key: view, href: href({ view, tenant }), "aria-current": view === route.view && "page" }, title);
  const switchTo = (other) => go({ view: route.view, tenant: other });
  return h(
    "header.top",
    null,
    h("span.brand", null, h("img", { src: "console/icon.svg", alt: "" }), h("span", null, "Turnkeeper")),
    h("nav", { "aria-label": "Views" }, Object.entries(VIEWS).map(tab)),
    names.length > 1 &&
      !VIEWS[route.view]?.isForAdmin &&
      select(
        "Tenant",
        tenant ?? own,
        names.map((name) => [name, name]),
        switchTo,
      ),
    own && !isAdmin && h("span.whose", { title: own }, own),
    h("button.plain", { onclick: () => forgetKey() }, "Sign out"),
  );
}

/** On a phone the row of tabs scrolls. `scrollIntoView` would also move where Tab starts from. */
function showCurrentTab() {
  const tab = document.querySelector(".top [aria-current]");
  tab?.parentNode.scrollTo(tab.offsetLeft + (tab.offsetWidth - innerWidth) / 2, 0);
}

/** The link that was followed may have gone with its page. */
function catchFocus() {
  const focused = document.activeElement;
  if (focused === document.body || !focused.checkVisibility()) document.querySelector("main").focus();
}

function skipToContent() {
  (document.getElementById("composer") ?? document.querySelector("main"))?.focus();
}
