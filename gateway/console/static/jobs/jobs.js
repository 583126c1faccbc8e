import { createDeliveries } from "../health/deliveries.js";
import { get, path } from "../lib/api.js";
import { focusOn, h } from "../lib/dom.js";
import { excerpt } from "../lib/format.js";
import { go, href } from "../lib/route.js";
import { slot, watchPages } from "../lib/watch.js";
import { action, aside, empty, link, loaded, pager, problem, table } from "../lib/widgets.js";
import { createJobForm } from "./job-form.js";
import { destination, jobState, nextRun, schedule, watchFailingDestinations } from "./state.js";

export function createJobs(scope) {
  const shown = slot(scope);
  let isAdding = false;

  function close(job) {
    if (job) return go({ view: "jobs", name: job.name });
    isAdding = false;
    focusOn("#new-job");
  }

  const add = () =>
    action("New job", () => (isAdding = true), { id: "new-job", class: "primary", harmless: true });
  return () =>
    h(
      "div.column",
      null,
      h("header", null, h("h1", null, isAdding ? "New job" : "Jobs"), !isAdding && add()),
      shown(isAdding, (inner) => (isAdding ? createJobForm(inner, null, close) : createList(inner)))(),
    );
}

function createList(scope) {
  const pages = watchPages(scope, 5000, (after) => get(scope, path`v1/jobs?limit=25&after=${after}`));
  const failing = watchFailingDestinations(scope);
  const deliveries = createDeliveries(scope);
  const list = ({ jobs }) =>
    jobs.length
      ? table(jobs, ({ name }) => name, {
          Job: ({ name, prompt }) => [link(href({ view: "jobs", name }), name), aside(excerpt(prompt, 48))],
          State: (job) => jobState(job, failing.data),
          Schedule: schedule,
          "Next run": nextRun,
          "Delivers to": ({ deliver }) => deliver && destination(deliver),
        })
      : empty("No jobs yet. A job has an agent work on a schedule, or for each event.");
  return () => [!pages.error && problem(failing.error), loaded(pages, list), pager(pages), deliveries()];
}
