// The little of Markdown that an answer needs to be legible: fenced code, inline code and bold.
import { h } from "../lib/dom.js";

export function prose(text) {
  const blocks = [{ lines: [] }];
  for (const line of text.split("\n")) {
    const { fence, lines } = blocks.at(-1);
    const [, marks, label] = line.match(/^\s*(`{3,}|~{3,})([^`]*)$/) ?? [];
    if (!fence && marks) blocks.push({ fence: marks, lines: [] });
    else if (fence && marks?.startsWith(fence) && !label.trim()) blocks.push({ lines: [] });
    else lines.push(line);
  }
  return h(
    "div.prose",
    null,
    blocks.map(({ fence, lines }) => {
      const body = lines.join("\n");
      if (fence) return h("pre", { tabindex: 0 }, body);
      return body.trim() && h("p", { dir: "auto" }, inline(body.trim()));
    }),
  );
}

function inline(text) {
  return text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*)/).map((part, index) => {
    if (index % 2 === 0) return part;
    return part.startsWith("`") ? h("code", null, part.slice(1, -1)) : h("strong", null, part.slice(2, -2));
  });
}
