import { h, redraw } from "./dom.js";
import { action } from "./widgets.js";

let asked = null;

/** Before what cannot be undone. `verb` labels the button that agrees. */
export function confirmed(question, verb) {
  asked?.resolve(false);
  return new Promise((resolve) => {
    asked = { question, verb, resolve };
    redraw();
  });
}

export function confirmation() {
  if (!asked) return null;
  const { question, verb, resolve } = asked;
  const close = (answer) => () => document.querySelector("dialog").close(answer);
  const onclose = ({ target }) => {
    asked = null;
    resolve(target.returnValue === "yes");
    redraw();
  };
  const drawn = (dialog) => {
    if (!dialog.dataset.wasShown) dialog.showModal();
    dialog.dataset.wasShown = "true";
  };
  return h(
    "dialog",
    { key: question, "aria-labelledby": "question", onclose, drawn },
    h("p", { id: "question" }, question),
    h(
      "div.buttons",
      null,
      action("Cancel", close("no"), { autofocus: true }),
      action(verb, close("yes"), { class: "danger" }),
    ),
  );
}
