// Turns a definition's settings into a form's values, and back. What no field holds is JSON in `other`.
import { FieldError, numberIn } from "../lib/form.js";

const HIDDEN = "********";
const READ_ONLY = ["name", "version", "updated_at", "problem", "failure"];

const isTable = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isText = (value) => typeof value === "string" && value !== "";
const isNumber = (value) => typeof value === "number";
const isList = (value) => Array.isArray(value);
const same = (value) => value;
const orNothing = (value) => (value && Object.keys(value).length ? value : undefined);
const text = (kind, read = (typed = "") => typed.trim() || undefined) => ({
  kind,
  fits: isText,
  show: same,
  read,
});
const amount = (rule) => ({
  kind: "number",
  fits: isNumber,
  show: String,
  read: (typed, name) => numberIn(name, typed, rule),
});

/** `fits` says whether a field of that type can hold a stored value. `read` gives undefined for none. */
const TYPES = {
  text: text("text"),
  choice: text("choice"),
  prose: text("prose", (typed) => typed || undefined),
  secret: { ...text("secret"), show: () => "" },
  count: amount({ isWhole: true, least: 1 }),
  dollars: amount({}),
  toggle: {
    kind: "toggle",
    fits: (value) => typeof value === "boolean",
    show: same,
    read: (isOn) => isOn || undefined,
  },
  checks: { kind: "checks", fits: isList, show: same, read: orNothing },
  words: {
    kind: "text",
    fits: (value) => isList(value) && value.length > 0 && value.every((word) => /^[^\s,]+$/.test(word)),
    show: (words) => words.join(" "),
    read: (typed = "") => orNothing(typed.split(/[\s,]+/).filter(Boolean)),
  },
  headers: {
    kind: "code",
    fits: isTable,
    show: (headers) =>
      Object.entries(headers)
        .map((pair) => pair.join(": "))
        .join("\n"),
    read: readHeaders,
  },
};

export function settingsOf(definition = {}) {
  return Object.fromEntries(Object.entries(definition).filter(([name]) => !READ_ONLY.includes(name)));
}

export function valuesOf(settings, fields) {
  const [other, values] = [structuredClone(settings), {}];
  for (const { name, type } of fields.filter(({ type }) => type)) {
    const [outer, inner] = name.split(".");
    if (!TYPES[type].fits(at(other, name))) continue;
    values[name] = TYPES[type].show(at(other, name));
    if (inner) delete other[outer][inner];
    if (!inner || !orNothing(other[outer])) delete other[outer];
  }
  return { ...values, other: asJson(other) };
}

/** `stored` are the settings that are being edited. */
export function settingsIn(values, fields, stored) {
  const settings = readOther(values.other);
  for (const { name, type, ifEmpty } of fields.filter(({ type }) => type)) {
    const isKept = type === "secret" && at(stored, name) && !values[removal(name)];
    const value = TYPES[type].read(values[name], name) ?? (isKept ? HIDDEN : ifEmpty);
    if (value === undefined) continue;
    const [outer, inner] = name.split(".");
    if (at(settings, name) !== undefined || (inner && !isTable(settings[outer] ?? {})))
      throw new FieldError("other", `${name} has a field of its own. Take it out here`);
    settings[outer] = inner ? { ...settings[outer], [inner]: value } : value;
  }
  // A secret that is only left out would be kept.
  return { ...Object.fromEntries(Object.keys(stored).map((name) => [name, null])), ...settings };
}

/** The fields as `createForm` takes them. One without a label is not shown. */
export function controlsOf(fields, values, stored) {
  return fields
    .filter(({ label }) => label)
    .flatMap(({ type, ifEmpty, isOptional, ...control }) => {
      const { name, label, options } = control;
      if (type) control.kind = TYPES[type].kind;
      if (options) control.options = including(options, [at(stored, name), values[name]].flat());
      if (type !== "secret" || !at(stored, name)) return control;
      const isRemoved = values[removal(name)];
      return [
        { ...control, placeholder: !isRemoved && "Saved. Leave this empty to keep it" },
        isOptional && { name: removal(name), label: `Remove the saved ${label}`, kind: "toggle" },
      ];
    });
}

/** `theirs`, with each change that `mine` has made to `base`. */
export function merged(base, mine, theirs) {
  const result = { ...theirs };
  for (const name of differences(base, mine)) result[name] = mine[name];
  return result;
}

export const differences = (one, other) =>
  Object.keys({ ...one, ...other }).filter(
    (name) => JSON.stringify(one[name]) !== JSON.stringify(other[name]),
  );

export const asJson = (table) => JSON.stringify(table, null, 2).replace(/^{}$/, "");

export function readOther(typed = "") {
  let table;
  try {
    table = JSON.parse(typed.trim() || "{}");
  } catch (error) {
    throw new FieldError("other", `this is not JSON. ${error.message}`);
  }
  if (!isTable(table)) throw new FieldError("other", "must be a JSON object, in braces");
  const reserved = READ_ONLY.find((name) => name in table);
  if (reserved) throw new FieldError("other", `“${reserved}” is no setting`);
  return table;
}

const at = (settings, name) => name.split(".").reduce((table, part) => table?.[part], settings);
const removal = (name) => `removes_${name}`;

/** What is set stays among the choices, even if it is no longer given. */
function including(options, chosen) {
  const missing = new Set(chosen.filter((one) => isText(one) && !options.some(([key]) => key === one)));
  return [...options, ...[...missing].map((one) => [one, `${one} (not available)`])];
}

function readHeaders(typed = "", field) {
  const headers = new Map();
  typed.split("\n").forEach((line, index) => {
    if (!line.trim()) return;
    const [, name, value] = line.trim().match(/^([^:\s]+)\s*:\s*(.+)$/) ?? [];
    if (!name) throw new FieldError(field, `line ${index + 1} must be as in Name: value`);
    if (headers.has(name)) throw new FieldError(field, `${name} is there twice`);
    headers.set(name, value);
  });
  return orNothing(Object.fromEntries(headers));
}
