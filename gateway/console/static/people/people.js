import { get } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { go, href } from "../lib/route.js";
import { watch } from "../lib/watch.js";
import { empty, link, loaded, onSubmit, section, table, VERBATIM } from "../lib/widgets.js";
import { dayName, lastDays } from "../usage/periods.js";
import { ranked, readUsage, usageUrl } from "../usage/report.js";
import { figureColumns } from "../usage/tables.js";

const DAYS = 30;
const MAX_LISTED = 50;

export function createPeople(scope) {
  let typed = "";
  let last;

  const watched = watch(scope, 30_000, async () => {
    const version = JSON.stringify((await get(scope, usageUrl(lastDays(DAYS)))).days);
    if (version === last?.version) return last;
    const { usage, cutAt } = await readUsage(scope, { ...lastDays(DAYS), by: "sender" });
    return (last = { version, cutAt, people: ranked(usage, "sender") });
  });

  const matching = (people) => people.filter(({ name }) => name.toLowerCase().includes(typed.toLowerCase()));
  const isKnown = (people) => people.some(({ name }) => name === typed);

  /** Enter opens the one match, since a part of an id is seldom meant as an id of its own. */
  function open() {
    const found = matching(watched.data?.people ?? []);
    if (typed) go({ view: "people", name: found.length === 1 ? found[0].name : typed });
  }

  function oninput({ target }) {
    typed = target.value;
    redraw();
  }

  function list({ people, cutAt }) {
    const found = matching(people);
    const days = ({ rows }) => rows.map(({ day }) => day);
    const columns = {
      Person: ({ name }) => personLink(name),
      "Last seen (UTC)": (person) => dayName(days(person).sort().at(-1)),
      ...figureColumns(),
    };
    return [
      found.length
        ? table(found.slice(0, MAX_LISTED), ({ name }) => name, columns)
        : empty(typed ? "None of them has that in their id." : "No message with a sender has had a turn."),
      found.length > MAX_LISTED &&
        h(
          "p.muted",
          null,
          `These ${MAX_LISTED} of ${number(found.length)} have used the most. Type to find others.`,
        ),
      cutAt && h("p.muted", null, `There are too many people to read ${dayName(cutAt)} and earlier days.`),
    ];
  }

  return () =>
    h(
      "div.column.people",
      null,
      h("h1", null, "People"),
      h(
        "form.fields",
        { role: "search", onsubmit: onSubmit(open) },
        h(
          "label",
          null,
          h("span", null, "Find a person by id: a message's sender, or CHANNEL:ID in a chat"),
          h("input", { type: "search", value: typed, oninput, ...VERBATIM }),
        ),
        h("button", null, "Open"),
      ),
      typed &&
        !isKnown(watched.data?.people ?? []) &&
        h("p", null, "Or look up exactly this id: ", personLink(typed)),
      section(`Active in the last ${DAYS} days`, null, loaded(watched, list)),
    );
}

const personLink = (name) => link(href({ view: "people", name }), h("bdi.person-id", null, name));
