// #/VIEW/NAME/turns/TURN?tenant=TENANT&message=ID

let home;

/** From now on a link names its tenant, so that it cannot show another's page to whoever is sent it. */
export function setHomeTenant(tenant) {
  home = tenant;
}

export function currentRoute() {
  const [where, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, name, , turn] = where.split("/").map(decode);
  const { tenant, message } = Object.fromEntries(new URLSearchParams(query));
  return { view: view || "overview", name, turn, tenant, message };
}

/** A link stays with the current tenant, unless it names one. */
export function href({ view = "sessions", name, turn, message, tenant = currentRoute().tenant }) {
  const where = [view, name, turn && "turns", turn].filter(Boolean).map(encodeURIComponent).join("/");
  const given = Object.entries({ tenant: tenant ?? home, message }).filter(([, value]) => value);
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
