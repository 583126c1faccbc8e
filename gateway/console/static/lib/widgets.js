import { h, redraw } from "./dom.js";
import { moment, relative, sentence } from "./format.js";
import { isTooSoon, press } from "./guard.js";
import { showError } from "./notices.js";
import { zonedMoment } from "./zones.js";

const NAME_END = 12;

/** For a field whose text is a name or an id. */
export const VERBATIM = { autocapitalize: "none", autocomplete: "off", spellcheck: "false" };

/** Each tone has its own shape as well as its own colour. */
export const badge = (tone, text) => h("span.badge", { class: tone }, text);
export const code = (text) => h("code", null, text);
export const link = (href, ...children) => h("a", { href }, children);
export const empty = (...children) => h("p.empty", null, children);
export const aside = (...children) => h("span.aside", null, children);
export const time = (at) => h("time", { datetime: at, title: at }, moment(at));
export const ago = (at) => h("time", { datetime: at, title: zonedMoment(at) }, relative(at));

/** Where there is no room it loses its middle, since names often differ only at their end. */
export function longName(name) {
  if (name.length < 2 * NAME_END) return name;
  const parts = [name.slice(0, -NAME_END), name.slice(-NAME_END)].map((part) => h("span", null, part));
  return h("span.long-name", null, parts);
}

/** The header already says so when the daemon does not answer. */
export function problem(error) {
  return error && error.status !== 0 && h("p.problem", { role: "alert" }, sentence(error.message));
}

export function loaded({ data, error }, view) {
  return [problem(error), data !== undefined ? view(data) : !error?.status && empty("Loading…")];
}

/**
 * A button whose work runs once at a time, and whose failure is shown. Switched `off`, it keeps its focus.
 * Only a `harmless` one, which changes nothing but the view, can be pressed in quick succession.
 */
export function action(label, work, { off, harmless, subject, ...props } = {}) {
  async function onclick({ currentTarget: button }) {
    if (off || !(harmless || press(subject)) || button.ariaBusy) return;
    button.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      if (error.name !== "AbortError") showError(`“${label}” failed: ${error.message}`);
    }
    button.ariaBusy = null;
    redraw();
  }
  const waits = !off && !harmless && isTooSoon(subject);
  const state = { "aria-disabled": Boolean(off || waits), "data-waits": waits };
  return h("button", { type: "button", ...state, onclick, ...props }, label);
}

export function onSubmit(work) {
  return (event) => {
    event.preventDefault();
    work(Object.fromEntries(new FormData(event.target)));
  };
}

export function pager(pages) {
  const [isFirst, isLast] = [!pages.cursors.length, !pages.data?.next];
  return (
    !(isFirst && isLast) &&
    h(
      "div.pager",
      null,
      action("Previous", pages.toPrevious, { off: isFirst, harmless: true }),
      h("span.muted", null, `Page ${pages.cursors.length + 1}`),
      action("Next", pages.toNext, { off: isLast, harmless: true }),
    )
  );
}

export function section(title, controls, ...children) {
  return h(
    "section.section",
    { "aria-label": title },
    h("header", null, h("h2", null, title), controls),
    children,
  );
}

/** `columns` maps each heading to its cell. A heading that ends in "#" is one of numbers. */
export function table(rows, keyOf, columns) {
  const named = Object.entries(columns).map(([heading, cell]) => ({
    label: heading.replace(/#$/, ""),
    kind: heading.endsWith("#") && "number",
    cell,
  }));
  const cells = (row) =>
    named.map(({ label, kind, cell }) =>
      h("td", { "data-label": label, class: kind }, h("div", null, cell(row))),
    );
  return h(
    "table",
    null,
    h(
      "thead",
      null,
      h(
        "tr",
        null,
        named.map(({ label, kind }) => h("th", { class: kind }, label)),
      ),
    ),
    h(
      "tbody",
      null,
      rows.map((row) => h("tr", { key: keyOf(row) }, cells(row))),
    ),
  );
}

export function facts(pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value);
  return h(
    "dl.facts",
    null,
    given.map(([name, value]) => [h("dt", null, name), h("dd", null, value)]),
  );
}

/** `options` are pairs of a value and its label. */
export function select(label, value, options, onChoice) {
  const onchange = ({ target }) => {
    onChoice(target.value);
    redraw();
  };
  return h(
    "label.choice",
    null,
    h("span", null, label),
    h(
      "select",
      { value, onchange, "aria-label": label },
      options.map(([key, text]) => h("option", { key, value: key }, text)),
    ),
  );
}
