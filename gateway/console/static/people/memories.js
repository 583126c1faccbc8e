import { allow, get, path, remove } from "../lib/api.js";
import { confirmed } from "../lib/confirm.js";
import { focusOn, h } from "../lib/dom.js";
import { excerpt, number } from "../lib/format.js";
import { announce } from "../lib/notices.js";
import { watch } from "../lib/watch.js";
import { action, empty, loaded } from "../lib/widgets.js";

const AT_FIRST = 10;
const MORE = 100;

/** What agents have noted of a person, newest first. */
export function createMemories(scope, sender) {
  const watched = watch(scope, 30_000, () => get(scope, `v1/memories?${new URLSearchParams({ sender })}`));
  let listed = AT_FIRST;

  async function forget({ id, text }) {
    if (!(await confirmed(`Delete the memory “${excerpt(text)}”?`, "Delete"))) return;
    await remove(scope, path`v1/memories/${id}`).catch(allow(404));
    await watched.refresh();
    announce("The memory is deleted.");
    // Its button has gone, and the focus must not land on the next one's.
    focusOn(".memories");
  }

  const item = (memory) =>
    h(
      "li",
      { key: memory.id },
      h("p", { id: memory.id, dir: "auto" }, memory.text),
      action("Delete", () => forget(memory), { class: "plain danger", "aria-describedby": memory.id }),
    );

  function list({ memories }) {
    if (!memories.length) return empty("No agent has a note of theirs.");
    const hidden = memories.length - listed;
    return [
      h("ul.card", null, memories.slice(0, listed).map(item)),
      hidden > 0 &&
        action(`Show more of the ${number(hidden)} older`, () => (listed += MORE), { harmless: true }),
    ];
  }

  return { refresh: watched.refresh, draw: () => h("div.memories", { tabindex: -1 }, loaded(watched, list)) };
}
