// #/VIEW/NAME/turns/TURN?tenant=TENANT&message=ID, and any further `query` of the view's own

let home;

/** From now on a link names its tenant, so that it cannot show another's page to whoever is sent it. */
export function setHomeTenant(tenant) {
  home = tenant;
}

export function currentRoute() {
  const [where, parameters] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, name, , turn] = where.split("/").map(decode);
  const { tenant, message, ...query } = Object.fromEntries(new URLSearchParams(parameters));
  return { view: view || "overview", name, turn, tenant, message, query };
}

/** A link stays with the current tenant, unless it names one. Within a view, it keeps the query too. */
export function href({ view = "sessions", name, turn, message, tenant = currentRoute().tenant, query }) {
  const here = currentRoute();
  query ??= here.view === view && (here.tenant ?? home) === (tenant ?? home) ? here.query : {};
  const where = [view, name, turn && "turns", turn].filter(Boolean).map(encodeURIComponent).join("/");
  const given = Object.entries({ tenant: tenant ?? home, message, ...query }).filter(([, value]) => value);
  return `#/${where}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export function go(route) {
  location.hash = href(route);
}

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}
