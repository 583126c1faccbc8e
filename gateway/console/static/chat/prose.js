// An answer's text, whole or while it grows.
import { h, redraw } from "../lib/dom.js";
import { parse } from "./markdown.js";

const MAX_CHARACTERS = 100_000;
const PIECES = /[^]{1,4000}(\n|$)|[^]{1,4000}/gu;
const ONLY_MARKS = /^[\s\-+*_#>|:`~]*$/;
const TABLE_HEAD = /^\|.*\n?$/;
/** After work of some length, a growing text rests this many times as long. */
const REST = 8;
const FREE_MS = 2;

const described = new WeakMap();

/** Of a text that no longer changes. It is parsed once for each `owner`, such as its event. */
export function prose(owner, text) {
  if (!described.has(owner)) described.set(owner, h("div.prose", null, whole(text)));
  return described.get(owner);
}

export function growingProse(draft) {
  if (!described.has(draft)) described.set(draft, new GrowingText());
  return described.get(draft).describe(draft.text);
}

function whole(text) {
  const [head, rest] = split(text);
  const parsed = tryToParse(head);
  return parsed ? [...parsed.blocks.map(({ node }) => node), ...unformatted(rest)] : unformatted(text);
}

/** Only the last block can still change, so those before it are neither parsed nor patched again. */
class GrowingText {
  #settled = { text: "", nodes: [], tokens: 0 };
  #text = null;
  #view = null;
  #isResting = false;

  describe(text) {
    if (text === this.#text || this.#isResting) return this.#view;
    const began = performance.now();
    this.#text = text;
    // A text that is reused is not drawn again, so this is called once, when the page has it.
    this.#view = h("div.prose", { drawn: () => this.#rest(performance.now() - began) }, this.#nodes(text));
    return this.#view;
  }

  /** One block can be most of the answer, as a long table is. */
  #rest(workedMs) {
    if (workedMs < FREE_MS) return;
    this.#isResting = true;
    const wake = () => {
      this.#isResting = false;
      redraw();
    };
    setTimeout(wake, Math.min(1000, REST * workedMs));
  }

  #nodes(text) {
    const [head, rest] = split(text.replace(/\r\n?/g, "\n"));
    if (!head.startsWith(this.#settled.text)) this.#settled = { text: "", nodes: [], tokens: 0 };
    if (head.includes("\n", this.#settled.text.length)) this.#settle(head);
    const { text: done, nodes, tokens } = this.#settled;
    const tail = head.slice(done.length);
    const parsed = tryToParse(rest ? tail : withoutOpenMarks(tail), tokens);
    const last = parsed ? parsed.blocks.map(({ node }) => node) : unformatted(tail);
    return [...nodes, ...last, ...unformatted(rest)];
  }

  /** By whole lines only, since half a line can look like another kind of block. */
  #settle(head) {
    const { text, nodes, tokens } = this.#settled;
    const lines = head.slice(text.length).split("\n").slice(0, -1);
    const blocks = tryToParse(lines.join("\n"), tokens)?.blocks ?? [];
    if (blocks.length < 2) return;
    const more = `${lines.slice(0, blocks.at(-1).line).join("\n")}\n`;
    const parsed = parse(more, tokens);
    const added = parsed.blocks.map(({ node }) => node);
    this.#settled = { text: text + more, nodes: [...nodes, ...added], tokens: parsed.tokens };
  }
}

/** Marks that have yet to become a list, a fence or a table would flash as text. */
function withoutOpenMarks(tail) {
  const lastLine = tail.lastIndexOf("\n") + 1;
  const text = ONLY_MARKS.test(tail.slice(lastLine)) ? tail.slice(0, lastLine) : tail;
  const lineBefore = text.lastIndexOf("\n", text.length - 2) + 1;
  const isInTable = text
    .slice(0, Math.max(0, lineBefore - 1))
    .split("\n")
    .at(-1)
    .includes("|");
  return TABLE_HEAD.test(text.slice(lineBefore)) && !isInTable ? text.slice(0, lineBefore) : text;
}

function split(text) {
  if (text.length <= MAX_CHARACTERS) return [text, ""];
  const end = text.lastIndexOf("\n", MAX_CHARACTERS) + 1;
  return [text.slice(0, end), text.slice(end)];
}

function tryToParse(text, tokens) {
  try {
    return parse(text, tokens);
  } catch (error) {
    if (error instanceof RangeError) return null;
    throw error;
  }
}

/** In pieces, so that the browser lays out only the one that grows. */
function unformatted(text) {
  return (text.match(PIECES) ?? []).map((piece) => h("div.unformatted", null, piece));
}
