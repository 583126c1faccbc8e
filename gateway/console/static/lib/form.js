// A form keeps what was typed, whatever goes wrong, and shows an error beside the field that it names.
import { afterDraw, focusOn, h, redraw } from "./dom.js";
import { sentence } from "./format.js";
import { isTooSoon, press } from "./guard.js";
import { action, VERBATIM } from "./widgets.js";

let forms = 0;

/** For a mistake that the page finds by itself. */
export class FieldError extends Error {
  constructor(field, problem) {
    super(`${field}: ${problem}`);
  }
}

/** What was typed into a field of the kind "number", or undefined if nothing was. */
export function numberIn(field, text = "", { isWhole = false, least = 0 } = {}) {
  if (!text.trim()) return undefined;
  const pattern = isWhole ? /^\d+$/ : /^(\d+\.?\d*|\.\d+)(e-?\d{1,2})?$/;
  if (pattern.test(text.trim()) && Number(text) >= least && Number.isFinite(Number(text)))
    return Number(text);
  const wanted = isWhole ? `a whole number from ${least}, in digits alone` : "a number such as 20 or 0.5";
  throw new FieldError(field, `must be ${wanted}`);
}

/**
 * `fields(values)` lists `{name, label, kind?, options?, help?, ...attributes}`. Name a field as the API
 * does, such as "schedule.cron". `kind` is a key of CONTROLS, and `options` are pairs of a value and its
 * label. `submit(values)` may throw. `cancel` and `extra(values)`, a view above the buttons, are optional.
 * A field may take only the "left" or "right" `half` of a wide form, and have a view `below` it.
 */
export function createForm({ title, verb, fields, initial = {}, submit, cancel, extra }) {
  const id = `form-${++forms}`;
  const values = { ...initial };
  const shown = () => fields(values).filter(Boolean);
  let error = null;
  let isBusy = false;
  focusOn(`#${id} :is(input, select, textarea)`);

  async function onsubmit(event) {
    event.preventDefault();
    if (!press() || isBusy) return;
    [isBusy, error] = [true, null];
    try {
      await submit({ ...values });
    } catch ({ name, message }) {
      if (name !== "AbortError") error = placed(message, shown());
      afterDraw(() => {
        document.querySelector(`#${id} [aria-invalid]`)?.focus();
        document.querySelector(`#${id} :is(.mistake, .problem)`)?.scrollIntoView({ block: "nearest" });
      });
    }
    isBusy = false;
    redraw();
  }

  function row({ name, label, kind = "text", options, help, half, below, ...attributes }) {
    const problem = error?.field === name && error.message;
    const own = `${id}-${name}`;
    const props = {
      id: own,
      name,
      "aria-invalid": Boolean(problem),
      "aria-describedby":
        [problem && `${own}-problem`, help && `${own}-help`].filter(Boolean).join(" ") || null,
      ...attributes,
    };
    const set = (value) => {
      values[name] = value;
      redraw();
    };
    const isGroup = kind === "checks";
    return h(
      isGroup ? "fieldset.field" : "div.field",
      { key: name, class: `is-${kind}`, "data-half": half },
      isGroup ? h("legend", null, label) : h("label", { for: own }, label),
      CONTROLS[kind](props, values[name], set, options),
      problem && h("p.mistake", { id: `${own}-problem`, role: "alert" }, sentence(problem)),
      help && h("p.help", { id: `${own}-help` }, help),
      below,
    );
  }

  return () => {
    const waits = isTooSoon();
    return h(
      "form.form",
      { id, key: id, "aria-label": title, novalidate: true, onsubmit },
      shown().map(row),
      extra?.(values),
      error &&
        !shown().some(({ name }) => name === error.field) &&
        h("p.problem", { role: "alert" }, sentence(error.whole)),
      h(
        "div.buttons",
        null,
        h("button.primary", { "aria-busy": isBusy, "aria-disabled": waits, "data-waits": waits }, verb),
        cancel && action("Cancel", cancel),
      ),
    );
  };
}

const typed = (props, value, set) => ({
  value: value ?? "",
  oninput: ({ target }) => set(target.value),
  ...props,
});

// A number is typed as text, since a number field drops what it cannot read.
const CONTROLS = {
  text: (...given) => h("input", { ...VERBATIM, ...typed(...given) }),
  number: (...given) => h("input", { inputmode: "decimal", ...VERBATIM, ...typed(...given) }),
  secret: (...given) => h("input", { type: "password", autocomplete: "new-password", ...typed(...given) }),
  prose: (...given) => h("textarea", { rows: 5, dir: "auto", ...typed(...given) }),
  code: (...given) => h("textarea.code", { rows: 4, ...VERBATIM, ...typed(...given) }),
  choice: (props, value, set, options) =>
    h(
      "select",
      typed(props, value, set),
      options.map(([key, text]) => h("option", { key, value: key }, text)),
    ),
  toggle: (props, value, set) =>
    h("input", {
      type: "checkbox",
      checked: Boolean(value),
      onchange: ({ target }) => set(target.checked),
      ...props,
    }),
  checks: (props, chosen = [], set, options) =>
    options.map(([key, text]) => {
      const choose = (isOn) => set([...chosen.filter((other) => other !== key), ...(isOn ? [key] : [])]);
      return h("label", { key }, CONTROLS.toggle({ ...props, id: null }, chosen.includes(key), choose), text);
    }),
};

/** The API names a field as "agents.poet.model: …", or as "… - at `$.model`". */
function placed(whole, fields) {
  const [, after, decoded] = whole.match(/^(.*) - at `\$\.([^`]+)`$/s) ?? [];
  const [, named, before] = (after ?? whole).match(/^([\w.[\]-]+): (.*)/s) ?? [];
  const path = `.${[decoded, named]
    .filter(Boolean)
    .join(".")
    .replace(/\[\w*\]/g, "")}.`;
  const names = fields.map(({ name }) => name);
  const end = (name) => path.lastIndexOf(`.${name}.`) + name.length;
  const [field] = names.filter((name) => path.includes(`.${name}.`)).sort((a, b) => end(b) - end(a));
  const firstPart = names.find((name) => `.${name}`.startsWith(path));
  // Of "headers.Accept", the field is only the first part.
  const within = field && path.slice(end(field) + 2, -1);
  const message = [within, before ?? after ?? whole].filter(Boolean).join(": ");
  return { field: field ?? firstPart, message, whole };
}
