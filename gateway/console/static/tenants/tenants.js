import { allow, get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { href } from "../lib/route.js";
import { watchPages } from "../lib/watch.js";
import { aside, badge, link, loaded, pager, table } from "../lib/widgets.js";
import { budget, limits, readUsage } from "../usage/usage.js";

export function createTenants(scope) {
  const pages = watchPages(scope, 10_000, async (after) => {
    const page = await get(scope, path`v1/tenants?limit=20&after=${after}`);
    // One at a time, so that the other tabs still get a connection.
    for (const tenant of page.tenants) {
      tenant.usage = await readUsage({ ...scope, tenant: tenant.id }).catch(allow(404));
    }
    return page;
  });
  const list = ({ tenants }) =>
    table(tenants, ({ id }) => id, {
      Tenant: ({ id, erasing, keys }) => [
        link(href({ view: "tenants", name: id }), id),
        aside(erasing ? badge("warn", "Being erased") : keys.length > 0 && count(keys.length, "key")),
      ],
      Limits: limits,
      "Tokens today#": ({ usage, tokens_per_day: limit }) => usage && budget(usage.today, limit),
      "Last 30 days#": ({ usage }) => usage && number(usage.total),
      Open: ({ id }) =>
        h(
          "span.links",
          null,
          link(href({ tenant: id }), "Sessions"),
          link(href({ view: "jobs", tenant: id }), "Jobs"),
        ),
    });
  return () => h("div.column", null, h("h1", null, "Tenants"), loaded(pages, list), pager(pages));
}
