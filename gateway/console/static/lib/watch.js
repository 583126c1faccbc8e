import { redraw } from "./dom.js";

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/** Keeps `data` fresh while the scope lasts. After a failure it has the `error`, and the last good data. */
export function watch(scope, intervalMs, load) {
  const watched = { data: undefined, error: null, refresh };
  let isLoading = false;
  let isStale = false;
  let timer;

  async function refresh() {
    isStale = true;
    if (isLoading) return;
    isLoading = true;
    clearTimeout(timer);
    await untilVisible();
    while (isStale && !scope.signal.aborted) {
      isStale = false;
      try {
        Object.assign(watched, { data: await load(), error: null });
      } catch (error) {
        watched.error = error;
      }
      redraw();
    }
    isLoading = false;
    const waitMs = typeof intervalMs === "function" ? intervalMs() : intervalMs;
    if (!scope.signal.aborted) timer = setTimeout(refresh, watched.error ? 2000 : waitMs);
  }

  refresh();
  return watched;
}

/** Watches one page of a list at a time. `load(after)` gives an object with `next`. */
export function watchPages(scope, intervalMs, load) {
  const cursors = [];
  const watched = watch(scope, intervalMs, () => load(cursors.at(-1) ?? ""));
  const turnTo = (...trail) => {
    cursors.splice(0, Infinity, ...trail);
    watched.refresh();
  };
  return Object.assign(watched, {
    cursors,
    toFirst: () => turnTo(),
    toPrevious: () => turnTo(...cursors.slice(0, -1)),
    toNext: () => watched.data.next !== cursors.at(-1) && turnTo(...cursors, watched.data.next),
  });
}

/** Holds one child view at a time, and closes its scope when `key` changes. */
export function slot(parent = { signal: new AbortController().signal }) {
  let held = null;
  return (key, create) => {
    if (held?.key !== key) {
      held?.closer.abort();
      const closer = new AbortController();
      const signal = AbortSignal.any([parent.signal, closer.signal]);
      held = { key, closer, view: create({ ...parent, signal }) };
    }
    return held.view;
  };
}
