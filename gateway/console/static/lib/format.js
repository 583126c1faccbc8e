const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const clock = new Intl.DateTimeFormat(undefined, CLOCK);
const dayAndClock = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...CLOCK });
const numbers = new Intl.NumberFormat();

export const number = (value) => numbers.format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const spaced = (name) => name.replaceAll("_", " ");
// A host or a setting at the start keeps its spelling.
export const sentence = (text) =>
  (/^[\w-]*[._]\w/.test(text) ? text : capital(text)) + (/[.!?]$/.test(text) ? "" : ".");
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
export const secondsBetween = (from, to) => (new Date(to) - new Date(from)) / 1000;

export function dollars(value) {
  const maximumFractionDigits = value < 0.01 ? 6 : value < 1 ? 4 : 2;
  return `$${value.toLocaleString(undefined, { minimumFractionDigits: 2, maximumFractionDigits })}`;
}

export function excerpt(text, length = 140) {
  const line = text
    .slice(0, 4 * length)
    .trim()
    .replace(/\s+/g, " ");
  return line.length > length ? `${[...line].slice(0, length - 1).join("")}…` : line;
}

export function moment(at) {
  const date = new Date(at);
  return (date.toDateString() === new Date().toDateString() ? clock : dayAndClock).format(date);
}

export function duration(seconds) {
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

export function relative(at) {
  const seconds = secondsBetween(at, Date.now());
  if (Math.abs(seconds) < 10) return seconds > -1 ? "just now" : "in a moment";
  return seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

export function tokens({ input, cached_input: cached, output, estimated, cost }) {
  const ofWhich = cached ? ` (${number(cached)} cached)` : "";
  const price = cost === undefined ? "" : `, ${dollars(cost)}`;
  return `${estimated ? "about " : ""}${number(input)} in${ofWhich}, ${number(output)} out${price}`;
}
