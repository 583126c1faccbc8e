// Usage is counted by UTC's days, which are written as "2027-01-04".
const DAY_MS = 86_400_000;
const shortDay = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", timeZone: "UTC" });

const shifted = (day, days) => new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
const startOfMonth = (day) => `${day.slice(0, 8)}01`;

export const today = () => new Date().toISOString().slice(0, 10);
export const dayName = (day) => shortDay.format(Date.parse(day));

export const lastDays = (days) => ({ first: shifted(today(), 1 - days), last: today() });
export const thisMonth = () => ({ first: startOfMonth(today()), last: today() });

function lastMonth() {
  const last = shifted(startOfMonth(today()), -1);
  return { first: startOfMonth(last), last };
}

export const PERIODS = {
  "Last 7 days": () => lastDays(7),
  "Last 30 days": () => lastDays(30),
  "Last 90 days": () => lastDays(90),
  "This month": thisMonth,
  "Last month": lastMonth,
};

export function daysOf({ first, last }) {
  const length = (Date.parse(last) - Date.parse(first)) / DAY_MS + 1;
  return Array.from({ length }, (_, index) => shifted(first, index));
}
