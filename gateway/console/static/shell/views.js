// The one list of the console's views, in the order of their tabs.
import { createHealth } from "../health/health.js";
import { createJob } from "../jobs/job.js";
import { createJobs } from "../jobs/jobs.js";
import { createOverview } from "../overview/overview.js";
import { createPeople } from "../people/people.js";
import { createPerson } from "../people/person.js";
import { createSessions } from "../sessions/sessions.js";
import { createDefinition } from "../setup/definition.js";
import { createSetup } from "../setup/setup.js";
import { createTenant } from "../tenants/tenant.js";
import { createTenants } from "../tenants/tenants.js";
import { createUsage } from "../usage/usage.js";

/**
 * `list` makes the page for #/VIEW, and `one` that for #/VIEW/NAME. Each gets a scope and the name, and
 * gives a function of the route. A view with no `one` stays as it is when the name changes.
 */
export const VIEWS = {
  overview: { title: "Overview", list: createOverview },
  sessions: { title: "Sessions", list: createSessions, fillsTheScreen: true },
  jobs: { title: "Jobs", list: createJobs, one: createJob },
  usage: { title: "Usage", list: createUsage },
  people: { title: "People", list: createPeople, one: createPerson },
  health: { title: "Health", list: createHealth },
  setup: { title: "Setup", list: createSetup, one: createDefinition },
  tenants: { title: "Tenants", list: createTenants, one: createTenant, isForAdmin: true },
};
