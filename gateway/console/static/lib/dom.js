// Views describe the page with `h`, and the page is patched in place to match. Nodes that stay keep
// their focus, selection, scroll position and typed text. A string only ever becomes a text node.

const SVG = "http://www.w3.org/2000/svg";

const described = new WeakMap();
let drawPage = () => {};
let isDue = false;
let afterwards = [];

/** `h("p.note", {title}, ...children)`. `key` names a node among its siblings; `drawn` gets its element. */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { key, drawn, ...attributes } = props ?? {};
  attributes.class = [...classes, attributes.class].filter(Boolean).join(" ") || null;
  return { tag, key, drawn, attributes, children };
}

export function mount(root, view) {
  drawPage = () => patchChildren(root, [view()]);
  redraw();
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    drawPage();
    for (const task of afterwards.splice(0)) task();
  });
}

export function afterDraw(task) {
  afterwards.push(task);
  redraw();
}

export const focusOn = (selector) => afterDraw(() => document.querySelector(selector)?.focus());

/** Describes a part anew only when one of `inputs` has changed. A description that is reused is not patched. */
export function memo() {
  let last;
  return (inputs, describe) => {
    if (!last || inputs.some((input, index) => input !== last.inputs[index]))
      last = { inputs, part: describe() };
    return last.part;
  };
}

function flatten(children, path, found) {
  children.forEach((child, index) => {
    if (Array.isArray(child)) return flatten(child, `${path}${index}.`, found);
    if (child == null || child === false || child === "") return;
    let key = `${child.tag}:${child.key == null ? path + index : `=${child.key}`}`;
    while (found.has(key)) key += "+";
    found.set(key, child);
  });
  return found;
}

function patchChildren(parent, children) {
  const wanted = flatten(children, "", new Map());
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = described.get(node)?.key;
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? (child.tag ? createElement(child.tag, parent) : new Text());
    if (!child.tag) patchText(node, String(child));
    else if (described.get(node)?.child !== child) patchElement(node, child);
    described.set(node, { key, child });
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function createElement(tag, parent) {
  return document.createElementNS(tag === "svg" ? SVG : parent.namespaceURI, tag);
}

function patchText(node, text) {
  if (node.data === text) return;
  // Assigning would clear a selection in an answer that is still growing.
  const { data } = node;
  let same = 0;
  while (same < data.length && data[same] === text[same]) same++;
  node.replaceData(same, data.length - same, text.slice(same));
}

function patchElement(element, { attributes, children, drawn }) {
  const before = described.get(element)?.child.attributes ?? {};
  patchChildren(element, children);
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name];
    if (value === before[name]) continue;
    if (name.startsWith("on") || name === "value" || name === "checked") element[name] = value ?? null;
    else if (value == null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
  if (drawn) afterwards.push(() => drawn(element));
}
