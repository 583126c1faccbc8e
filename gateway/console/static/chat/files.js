import { download, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { action } from "../lib/widgets.js";

export function fileSize(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** Each name downloads its file. A `notice` says why the model could not read it. */
export function fileList(scope, files, props = null) {
  const row = ({ id, name, size, notice }) =>
    h(
      "li",
      { key: id },
      action(name, () => download(scope, path`v1/files/${id}`, name), {
        class: "plain",
        harmless: true,
        "aria-label": `Download ${name}`,
      }),
      h("span.muted", null, fileSize(size)),
      notice && h("span.muted", null, notice),
    );
  return files.length > 0 && h("ul.files", props, files.map(row));
}
