import { open } from "./api.js";

// The daemon sends a comment every 15 to 20 s, so a longer silence is a dead connection.
const SILENCE_MS = 45_000;

/** Reads server-sent events until the stream breaks or the tab is hidden. EventSource cannot send a key. */
export async function readStream(scope, url, onEvent) {
  const cut = new AbortController();
  const signal = AbortSignal.any([scope.signal, cut.signal]);
  // A browser has six connections to a host for all its tabs, so only those in sight may hold one.
  document.addEventListener("visibilitychange", () => document.hidden && cut.abort(), { signal });
  let timer = setTimeout(() => cut.abort(), SILENCE_MS);
  try {
    const response = await open("GET", url, { ...scope, signal, accept: "text/event-stream" });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (;;) {
      const { value } = await reader.read().catch(() => ({}));
      if (value === undefined) return;
      clearTimeout(timer);
      timer = setTimeout(() => cut.abort(), SILENCE_MS);
      const lines = (rest + value).split("\n");
      rest = lines.pop();
      for (const line of lines) if (line.startsWith("data:")) onEvent(JSON.parse(line.slice(5)));
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
    cut.abort();
  }
}
