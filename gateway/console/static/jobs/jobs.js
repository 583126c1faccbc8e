import { createDeliveries } from "../health/deliveries.js";
import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { excerpt } from "../lib/format.js";
import { href } from "../lib/route.js";
import { watchPages } from "../lib/watch.js";
import { aside, code, empty, link, loaded, pager, table } from "../lib/widgets.js";
import { destination, jobState, nextRun, schedule } from "./job.js";

export function createJobs(scope) {
  const pages = watchPages(scope, 3000, (after) => get(scope, path`v1/jobs?limit=25&after=${after}`));
  const deliveries = createDeliveries(scope);
  const list = ({ jobs }) =>
    jobs.length
      ? table(jobs, ({ name }) => name, {
          Job: ({ name, prompt }) => [link(href({ view: "jobs", name }), name), aside(excerpt(prompt, 48))],
          State: jobState,
          Schedule: schedule,
          "Next run": nextRun,
          "Delivers to": ({ deliver }) => deliver && destination(deliver),
        })
      : empty("No jobs yet. Add one with ", code("turnkeeper cron add"), ", or in the configuration.");
  return () => h("div.column", null, h("h1", null, "Jobs"), loaded(pages, list), pager(pages), deliveries());
}
