// What is typed and attached for a session, and not yet sent. It outlives a change of view, and a reload.
import { open, path, remove } from "../lib/api.js";
import { redraw } from "../lib/dom.js";
import { keepInTab, keptInTab, randomHex } from "../lib/key.js";
import { showError } from "../lib/notices.js";

const MAX_FILES = 10;
const MAX_FILE_MIB = 50;

const drafts = new Map();

export function draftOf({ tenant }, session) {
  const name = `draft.${tenant}/${session}`;
  if (!drafts.has(name)) drafts.set(name, new Draft(tenant, name));
  return drafts.get(name);
}

class Draft {
  text = "";
  /** Each has `key`, `name` and `size`. It gains its `id` once it is stored, or else a `problem`. */
  files = [];
  #tenant;
  #name;
  #uploads = new Map();
  #hasWarned = false;

  constructor(tenant, name) {
    [this.#tenant, this.#name] = [tenant, name];
    Object.assign(this, keptInTab(name));
    for (const file of this.files) if (!file.id) file.problem ??= "a reload cut its upload short";
  }

  change(fields) {
    const { text, files } = Object.assign(this, fields);
    redraw();
    try {
      keepInTab(this.#name, text || files.length ? { text, files } : null);
    } catch (error) {
      keepInTab(this.#name, null);
      if (!this.#hasWarned) showError(`This draft will not outlive a reload: ${error.message}`);
      this.#hasWarned = true;
    }
  }

  clear() {
    for (const upload of this.#uploads.values()) upload.abort();
    this.change({ text: "", files: [] });
  }

  async attach(picked) {
    const file = { key: randomHex(6), name: picked.name, size: picked.size };
    const isFull = this.files.filter(({ problem }) => !problem).length >= MAX_FILES;
    // Refused here, since a browser cannot read a refusal that comes while it still sends.
    if (isFull) file.problem = `a message has at most ${MAX_FILES} files`;
    if (picked.size > MAX_FILE_MIB * 2 ** 20) file.problem = `a file has at most ${MAX_FILE_MIB} MiB`;
    this.change({ files: [...this.files, file] });
    if (file.problem) return;
    this.#uploads.set(file, new AbortController());
    const { signal } = this.#uploads.get(file);
    Object.assign(file, await upload(this.#tenant, picked, signal).catch((e) => ({ problem: e.message })));
    this.#uploads.delete(file);
    this.change({});
  }

  detach(file) {
    this.#uploads.get(file)?.abort();
    this.change({ files: this.files.filter((other) => other !== file) });
    // If this fails, the daemon deletes it after a day.
    if (file.id) remove({ tenant: this.#tenant }, path`v1/files/${file.id}`).catch(() => {});
  }
}

async function upload(tenant, picked, signal) {
  const start = picked.stream().getReader();
  await start.read().catch(() => Promise.reject(new Error("it is a folder, or cannot be read")));
  await start.cancel();
  const body = new FormData();
  body.set("file", picked);
  return (await open("POST", "v1/files", { tenant, signal, body })).json();
}
