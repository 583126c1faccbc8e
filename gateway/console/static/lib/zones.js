// Times that say which zone they are in.
import { h } from "./dom.js";

export const OWN_ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;
const DAY = { weekday: "short", day: "numeric", month: "short" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };

const formats = new Map();

/** Making a format costs far more than using one. It throws if the browser lacks the zone. */
function format(locale, options) {
  const key = JSON.stringify([locale, options]);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale, options));
  return formats.get(key);
}

export function isZone(timeZone) {
  try {
    return Boolean(format("en", { timeZone }));
  } catch {
    return false;
  }
}

export const knownZone = (zone) => (zone && isZone(zone) ? zone : "UTC");

export function zonedMoment(at, zone = OWN_ZONE) {
  const [date, timeZone] = [new Date(at), knownZone(zone)];
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const second = date.getUTCSeconds() ? "2-digit" : undefined;
  return `${format(undefined, { ...DAY, ...CLOCK, year, second, timeZone }).format(date)} ${timeZone}`;
}

export const zonedTime = (at, zone) => h("time.zoned", { datetime: at }, zonedMoment(at, zone));

/** What a clock in that zone shows, as a field for a date and a time has it: "2027-01-04T09:00:00". */
export function wallTime(at, zone) {
  const ms = new Date(at).getTime();
  return new Date(ms + offsetMs(ms, zone)).toISOString().slice(0, 19);
}

/** The reverse. A time that the clocks pass twice is the first, and one that they jump over is later. */
export function instant(wall, zone) {
  const ms = Date.parse(`${wall}Z`);
  const guesses = [-86_400_000, 86_400_000].map((away) => ms - offsetMs(ms + away, zone));
  return new Date(guesses.find((at) => at + offsetMs(at, zone) === ms) ?? guesses[0]).toISOString();
}

function offsetMs(ms, timeZone) {
  const text = format("en", { timeZone, timeZoneName: "longOffset" }).format(ms);
  const [, sign = "+", hours = 0, minutes = 0] = text.match(/GMT([+-])(\d+):(\d+)/) ?? [];
  return Number(sign + 60_000) * (60 * hours + Number(minutes));
}
