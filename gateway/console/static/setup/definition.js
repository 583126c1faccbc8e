// The page that makes or edits one definition: #/setup/KIND, or #/setup/KIND.NAME.
import { path, put } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { createForm, FieldError } from "../lib/form.js";
import { capital } from "../lib/format.js";
import { requireName } from "../lib/names.js";
import { announce } from "../lib/notices.js";
import { go, href } from "../lib/route.js";
import { empty, link, loaded } from "../lib/widgets.js";
import { conflict } from "./conflict.js";
import { notAllowed, trouble, watchSetup } from "./definitions.js";
import { KINDS } from "./kinds.js";
import { asJson, controlsOf, merged, readOther, settingsIn, settingsOf, valuesOf } from "./settings.js";

const page = (title, content) =>
  h("div.column.definition", null, link(href({ view: "setup" }), "‹ Setup"), h("h1", null, title), content);

export function createDefinition(scope, key) {
  const [, kind, name] = key.match(/^([^.]*)(?:\.(.*))?$/s);
  if (!Object.hasOwn(KINDS, kind)) return () => page("No such page", empty("The address may be mistyped."));
  const { noun, example, switches, fields } = KINDS[kind];
  const title = name ? `${capital(noun)} ${name}` : `New ${noun}`;
  const watched = watchSetup(scope);
  const latest = () => watched.data?.[kind].find((one) => one.name === name);
  const fieldsFor = (values) =>
    fields({ ...values, name }, watched.data)
      .flat()
      .filter(Boolean);
  const leave = () => scope.signal.aborted || go({ view: "setup" });
  let form = null;

  function startingValues(definition) {
    const settings = settingsOf(definition);
    const switched = switches?.(settings);
    return { ...switched, ...valuesOf(settings, fieldsFor({ ...settings, ...switched })) };
  }

  /** `base` is the definition that is being changed. Polls leave it, and so the form, as it is. */
  function edit(base, initial = startingValues(base)) {
    const stored = settingsOf(base);
    const isOutdated = () => name && latest()?.version !== base?.version;
    form = createForm({
      title,
      verb: name ? "Save" : "Create",
      initial,
      fields: (values) => [
        !name && { name: "name", label: "Name", help: "It cannot be changed." },
        ...controlsOf(fieldsFor(values), values, stored),
        {
          name: "other",
          label: "Other settings",
          kind: "code",
          rows: Math.min(12, Math.max(2, values.other.split("\n").length)),
          help: `Those that have no field above, as JSON${example ? `, such as ${example}` : ""}.`,
        },
      ],
      extra: (values) =>
        isOutdated() &&
        conflict(base, latest(), { keepMine: () => rebase(base, values), takeTheirs: () => edit(latest()) }),
      submit: (values) => save(values, base),
      cancel: leave,
    });
  }

  function rebase(base, mine) {
    if (!latest()) return edit(undefined, { ...mine });
    const versions = [startingValues(base), mine, startingValues(latest())];
    const other = asJson(merged(...versions.map((values) => readOther(values.other))));
    edit(latest(), { ...merged(...versions), other });
  }

  async function save(values, base) {
    const saved = name ?? requireName("name", values.name);
    const shown = fieldsFor(values);
    const body = { ...settingsIn(values, shown, settingsOf(base)), version: base?.version ?? 0 };
    await put(scope, path`v1/config/${kind}/${saved}`, body).catch((error) => {
      watched.refresh();
      throw explained(error, `${kind}.${saved}`, shown);
    });
    announce(`The ${noun} ${saved} is saved.`);
    leave();
  }

  /** An error may also be about another definition, whose settings have the same names as this one's. */
  function explained(error, own, shown) {
    const { code, message } = error;
    if (!name && ["outdated", "name_taken"].includes(code))
      return new FieldError("name", message.replace(`${own}: `, ""));
    if (code === "outdated") return new Error("nothing was saved, since someone else was first");
    if (!error.status) return error;
    const [, setting, problem] = message.startsWith(`${own}.`)
      ? (message.slice(own.length + 1).match(/^(.*?): (.*)/s) ?? [])
      : [];
    if (!setting) return new Error(`nothing was saved: ${message}`);
    const hasField = shown.some((one) => one.label && `${setting}.`.startsWith(`${one.name}.`));
    if (hasField) return new FieldError(setting, problem);
    const part = shown.find((one) => one.label && one.name.startsWith(`${setting}.`));
    return part ? new FieldError(part.name, problem) : new FieldError("other", `${setting}: ${problem}`);
  }

  function content({ grants }) {
    const isAllowed = grants.may_define.includes(kind);
    if (!form && name && !latest()) return empty(`There is no such ${noun}.`);
    if (!form && (name || isAllowed)) edit(latest());
    const cause = latest() && trouble(latest());
    return [
      !isAllowed && h("p.remark", null, notAllowed(scope, kind)),
      cause && h("p.problem", null, cause),
      form?.(),
    ];
  }

  return () => page(title, loaded(watched, content));
}
