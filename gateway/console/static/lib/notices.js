import { h, redraw } from "./dom.js";
import { sentence } from "./format.js";

const MAX_ERRORS = 3;
let errors = [];
let announcement = "";

export function showError(text) {
  errors = [...errors.filter((other) => other !== text), text].slice(-MAX_ERRORS);
  redraw();
}

/** For screen readers only. */
export function announce(text) {
  announcement = text;
  redraw();
}

export function notices() {
  const dismiss = (text) => {
    errors = errors.filter((other) => other !== text);
    redraw();
  };
  const toast = (text) =>
    h(
      "div.toast",
      { key: text, role: "alert" },
      h("p", null, sentence(text)),
      h("button", { onclick: () => dismiss(text) }, "Dismiss"),
    );
  return [h("div.toasts", null, errors.map(toast)), h("p.unseen", { role: "status" }, announcement)];
}
