import { download } from "./api.js";

const LAST_LINE_BYTES = 1000;

/** Of the tenant, or of one `sender`. An export that breaks off has status 200 too: only its last line tells. */
export async function downloadExport(scope, name, sender) {
  const query = sender === undefined ? "" : `?${new URLSearchParams({ sender })}`;
  const file = await download(scope, `v1/export${query}`, `${name}.jsonl`);
  const last = (await file.slice(-LAST_LINE_BYTES).text()).trim().split("\n").at(-1);
  if (!/"type":\s*"end"/.test(last) || !JSON.parse(last).whole)
    throw new Error("the file that was saved is not whole. Its last lines say why");
}
