// The ways to add a file to a draft, and the list of those that it has.
import { h, redraw } from "../lib/dom.js";
import { action, badge } from "../lib/widgets.js";
import { fileSize } from "./files.js";

export function createAttachments(draft, onRemoved) {
  const attachAll = (files) => [...files].forEach((file) => draft.attach(file));
  let isDropTarget = false;

  const whileDragging = (isOver) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    isDropTarget = isOver;
    if (event.type === "drop") attachAll(event.dataTransfer.files);
    redraw();
  };

  function onpaste(event) {
    const { files, types } = event.clipboardData;
    // Cells that are copied from a spreadsheet come with a picture of themselves.
    if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    attachAll(files);
  }

  function onchange({ target }) {
    attachAll(target.files);
    target.value = "";
  }

  function row(file) {
    const detach = () => {
      draft.detach(file);
      onRemoved();
    };
    return h(
      "li",
      { key: file.key },
      h("span", null, file.name),
      h("span.muted", null, fileSize(file.size)),
      file.problem ? badge("bad", `Not attached: ${file.problem}`) : !file.id && badge("wait", "Uploading…"),
      action("Remove", detach, { class: "plain", "aria-label": `Remove ${file.name}` }),
    );
  }

  return {
    onpaste,
    dropZone: () => ({
      class: isDropTarget && "is-drop-target",
      ondragover: whileDragging(true),
      ondragleave: whileDragging(false),
      ondrop: whileDragging(false),
    }),
    button: () => [
      h("input", { id: "picker", type: "file", multiple: true, hidden: true, onchange }),
      action("Attach", () => document.getElementById("picker").click(), { class: "plain", harmless: true }),
    ],
    list: () =>
      draft.files.length > 0 &&
      h("ul.files", { "aria-label": "Attachments", "aria-live": "polite" }, draft.files.map(row)),
  };
}
