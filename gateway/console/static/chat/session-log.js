// The end of a session's log, kept up to date, with the answer that is being written.
import { allow, get, path } from "../lib/api.js";
import { redraw } from "../lib/dom.js";
import { readStream } from "../lib/stream.js";
import { sleep, untilVisible } from "../lib/watch.js";

const PAGE = 200;
const MAX_EVENTS = 1000;
const DRAFT_FIELDS = { "text.delta": "text", "reasoning.delta": "reasoning" };

/** The events with a seq above `after`, up to `last`. */
export async function readEvents(scope, session, after, last) {
  const events = [];
  while (after < last) {
    const page = await get(scope, path`v1/sessions/${session}/events?after=${after}&limit=${last - after}`);
    if (!page.events.length) break;
    events.push(...page.events);
    after = events.at(-1).seq;
  }
  return events;
}

export class SessionLog {
  events = [];
  draft = null;
  error = null;
  isLoaded = false;
  #createdAt = null;

  constructor(scope, session, onEvent) {
    Object.assign(this, { scope, session, onEvent });
    this.#follow();
  }

  get firstSeq() {
    return this.events[0]?.seq ?? 1;
  }

  get lastSeq() {
    return this.events.at(-1)?.seq ?? 0;
  }

  get openTurn() {
    const last = this.events.findLast(({ turn, type }) => turn && !type.startsWith("history."));
    return last && last.type !== "turn.ended" ? last.turn : null;
  }

  async loadEarlier() {
    const last = this.firstSeq - 1;
    const earlier = await readEvents(this.scope, this.session, Math.max(0, last - PAGE), last);
    if (this.firstSeq === last + 1) this.events = [...earlier, ...this.events];
  }

  trim() {
    if (this.events.length > MAX_EVENTS) this.events = this.events.slice(-MAX_EVENTS / 2);
  }

  async #follow() {
    while (!this.scope.signal.aborted) {
      await untilVisible();
      try {
        await this.#findEnd();
        const url = path`v1/sessions/${this.session}/events?after=${this.lastSeq}`;
        await readStream(this.scope, url, (event) => this.#take(event));
      } catch (error) {
        this.error = error;
        redraw();
      }
      await sleep(500 + 1000 * Math.random());
    }
  }

  async #findEnd() {
    const head = await get(this.scope, path`v1/sessions/${this.session}`).catch(allow(404));
    const last = head?.last_seq ?? 0;
    const isSameLog = head?.created_at === this.#createdAt && last >= this.lastSeq;
    if (!isSameLog || last - this.lastSeq > MAX_EVENTS) {
      this.events = await readEvents(this.scope, this.session, Math.max(0, last - PAGE), last);
      this.draft = null;
    }
    this.#createdAt = head?.created_at;
    this.isLoaded = true;
    this.error = null;
    redraw();
  }

  #take(event) {
    if (DRAFT_FIELDS[event.type]) this.#write(event);
    else if (event.seq > this.lastSeq) {
      if (["model.responded", "turn.ended", "turn.resumed"].includes(event.type)) this.draft = null;
      this.events.push(event);
      this.onEvent(event);
    }
    redraw();
  }

  #write({ type, turn, step, attempt, offset, text }) {
    const call = `${turn}/${step}/${attempt}`;
    if (this.draft?.call !== call)
      this.draft = { call, turn, step, attempt, text: "", reasoning: "", lengths: {} };
    const { draft } = this;
    const field = DRAFT_FIELDS[type];
    // Offsets count code points, and a string's own length does not.
    const kept = offset === draft.lengths[field] ? draft[field] : [...draft[field]].slice(0, offset).join("");
    draft[field] = kept + text;
    draft.lengths[field] = offset + [...text].length;
  }
}
