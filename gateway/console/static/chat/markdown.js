// Markdown as descriptions of nodes. The library only parses, so no string ever becomes markup.
import { h } from "../lib/dom.js";
import MarkdownIt from "../vendor/markdown-it.js";

const MAX_TOKENS = 30_000;
const MAX_DEPTH = 40;
const MAX_ADDRESS = 4000;
const SAFE_LINK = /^(https?:\/\/|mailto:)/i;

// Without underlined headings, or a line would flash as one while the list below it begins.
const parser = new MarkdownIt({ linkify: true }).disable("lheading");
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

// A few short lines can ask for thousands of table cells, so the count is kept while it parses.
for (const stage of [parser.block, parser.inline]) {
  stage.State = class extends stage.State {
    push(...token) {
      if (++this.env.tokens > MAX_TOKENS || this.level > MAX_DEPTH) throw new RangeError("too intricate");
      return super.push(...token);
    }
  };
}

/**
 * `blocks` has a `{line, node}` for each outermost block. `tokens` is how many the text before has taken.
 * Throws a RangeError for a text with too many parts, or too deep a nesting.
 */
export function parse(text, tokens = 0) {
  const env = { tokens };
  const all = parser.parse(text, env);
  const starts = all.filter(({ level, nesting }) => level === 0 && nesting >= 0);
  const blocks = nodes(all).map((node, index) => ({ line: starts[index].map[0], node }));
  return { blocks, tokens: env.tokens };
}

function nodes(tokens) {
  const open = [{ children: [] }];
  for (const token of tokens) {
    if (token.nesting > 0) open.push({ token, children: [] });
    else {
      const whole = token.nesting < 0 ? open.pop() : { token };
      const isInLink = open.some((outer) => outer.token?.tag === "a");
      open.at(-1).children.push(node(whole.token, whole.children, isInLink));
    }
    if (open.length > MAX_DEPTH) throw new RangeError("too deep");
  }
  return open[0].children;
}

function node(token, children, isInLink) {
  const { type, tag, content } = token;
  switch (type) {
    case "inline":
      return nodes(token.children);
    case "text":
      return content;
    case "softbreak":
    case "hardbreak":
      return "\n";
    case "code_inline":
      return h("code", null, content);
    case "fence":
    case "code_block":
      return h("pre", null, content.replace(/\n$/, ""));
    case "heading_open":
      // The page's own heading is the only one of the first level.
      return h(
        "div",
        { role: "heading", "aria-level": Math.min(6, Number(tag[1]) + 1), dir: "auto" },
        children,
      );
    case "paragraph_open":
      return h("p", { dir: "auto" }, children);
    case "ordered_list_open":
      return h("ol", { start: token.attrGet("start") }, children);
    case "table_open":
      return h("div.table", { tabindex: 0 }, h("table", null, children));
    case "th_open":
    case "td_open":
      return h(tag, { class: token.attrGet("style")?.replace("text-align:", "align-") }, children);
    case "link_open":
      return link(token.attrGet("href"), children);
    case "image": {
      const label = `[Image: ${content || token.attrGet("src").slice(0, 100)}]`;
      return isInLink ? label : link(token.attrGet("src"), label);
    }
    default:
      return h(tag, null, children);
  }
}

function link(href, label) {
  // One long address can be referred to thousands of times.
  if (href.length > MAX_ADDRESS) return h("span", null, label);
  if (!SAFE_LINK.test(href)) return h("span", { title: href }, label);
  const isEmpty = !label.length;
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, isEmpty ? href : label);
}
