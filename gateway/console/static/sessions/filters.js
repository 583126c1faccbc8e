// The list's search, filters and order. They live in the address, under the API's names.
import { get } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { capital, dotted } from "../lib/format.js";
import { currentRoute, href } from "../lib/route.js";
import { action, select, VERBATIM } from "../lib/widgets.js";

const CHOICES = {
  state: {
    "": "Any",
    busy: "Busy",
    running: "Running",
    waiting: "Waiting",
    approval: "Needs approval",
    idle: "Idle",
  },
  ending: {
    "": "Any",
    failed: "Failed",
    interrupted: "Interrupted",
    terminated: "Ended by a hook",
    completed: "Completed",
  },
  kind: { "": "Any", chat: "Chats", job: "Jobs' runs", delegate: "Delegates", completion: "Completions" },
  order: { "": "Busy, then recent", recent: "Recent", name: "By name" },
};
const NAMES = ["search", "state", "ending", "owner", "agent", "kind", "order"];

export function filtersOf({ query }) {
  const filters = NAMES.map((name) => [name, query[name]?.trim()]).filter(([, value]) => value);
  const isSearch = filters[0]?.[0] === "search";
  return Object.fromEntries(filters.filter(([name]) => !(isSearch && name === "order")));
}

function changed(changes) {
  const route = currentRoute();
  return href({ ...route, query: { ...route.query, ...changes } });
}

const choose = (changes) => location.assign(changed(changes));

export function searchField({ query }) {
  // A search is one step of the history, however many keys it took.
  const oninput = ({ target }) =>
    location[currentRoute().query.search ? "replace" : "assign"](changed({ search: target.value }));
  return textField({
    type: "search",
    placeholder: "Name or title",
    "aria-label": "Find a session",
    value: query.search ?? "",
    oninput,
  });
}

export function createFilters(scope) {
  let agents = [];
  async function ontoggle({ target }) {
    if (!target.open) return;
    // Without the names, the other filters still work.
    ({ agents } = await get(scope, "v1/me").catch(() => ({ agents: [] })));
    redraw();
  }

  return (route) => {
    const { search, ...chosen } = filtersOf(route);
    const menu = (label, name, options = Object.entries(CHOICES[name])) =>
      select(label, chosen[name] ?? "", options, (value) => choose({ [name]: value }));
    const names = [...new Set([...agents, chosen.agent].filter(Boolean))];
    const summary = dotted(...Object.entries(chosen).map(inWords));
    const clear = () => choose(Object.fromEntries(NAMES.slice(1).map((name) => [name, ""])));
    const onchange = ({ target }) => choose({ owner: target.value.trim() });
    return h(
      "details.session-filters",
      { ontoggle },
      h("summary", { class: summary && "is-set", title: summary }, summary || "Filter and sort"),
      h(
        "div",
        null,
        menu("State", "state"),
        menu("Last ending", "ending"),
        h(
          "label.choice",
          null,
          h("span", null, "Owner"),
          textField({ placeholder: "Anyone", value: chosen.owner ?? "", onchange }),
        ),
        menu("Agent", "agent", [["", "Any"], ...names.map((name) => [name, name])]),
        menu("Kind", "kind"),
        !search && menu("Order", "order"),
        action("Clear", clear, { class: "plain", harmless: true, off: !summary }),
      ),
    );
  };
}

function inWords([name, value]) {
  return CHOICES[name]?.[value] ?? `${capital(name)} ${value}`;
}

function textField(props) {
  return h("input", { ...VERBATIM, maxlength: 200, ...props });
}
