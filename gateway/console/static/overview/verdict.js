// The first page's first line.
import { h } from "../lib/dom.js";
import { count, dotted } from "../lib/format.js";
import { badge } from "../lib/widgets.js";
import { isFault } from "./problems.js";

/** It says that all is well only once it knows of the nodes and the other tenants too. */
export function verdict({ status, problems, counts }, service) {
  const { nodes = [], tenants = [], next } = service ?? {};
  const faults = problems.filter(isFault);
  const parts = [
    faults.length && count(faults.length, "problem"),
    nodes.length && `${count(nodes.length, "node")} to look at`,
    tenants.length && `${count(tenants.length, "other tenant")}${next ? " or more" : ""} affected`,
    counts.approvals && `${count(counts.approvals, "approval")} waiting`,
    problems.length > faults.length && "someone waiting to be paired",
  ].filter(Boolean);
  const isFailing =
    status === "failing" ||
    nodes.some(({ state }) => state === "lost") ||
    tenants.some(({ severity }) => severity === "failing");
  const [tone, words] = isFailing
    ? ["bad", "Something is failing."]
    : parts.length
      ? ["warn", "Something needs attention."]
      : service
        ? ["good", "Nothing needs attention."]
        : ["wait", "Looking…"];
  return h(
    "p.verdict-line",
    { class: tone, role: "status" },
    badge(tone, words),
    h("span", null, dotted(...parts)),
  );
}
