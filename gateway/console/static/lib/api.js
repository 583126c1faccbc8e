import { redraw } from "./dom.js";
import { account, forgetKey } from "./key.js";

const TIMEOUT_MS = 20_000;

export const connection = { isLost: false };

class ApiError extends Error {
  /** The status is 0 if no answer came. */
  constructor(status, message, retryAfterS = 0, code = null) {
    super(message);
    Object.assign(this, { status, retryAfterS, code });
  }

  get mayPass() {
    return [0, 408, 429, 502, 503, 504].includes(this.status);
  }
}

/** A template tag that escapes each value. Paths are relative, so a proxy may add a prefix. */
export function path(parts, ...values) {
  const dots = values.find((value) => value === "." || value === "..");
  if (dots) throw new Error(`a browser cannot ask for the name "${dots}"`);
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export async function open(method, url, { tenant, signal, body, accept, key = account.key }) {
  const headers = new Headers({ accept: accept ?? "application/json" });
  if (key) headers.set("authorization", `Bearer ${key}`);
  if (tenant) headers.set("x-tenant", tenant);
  const isJson = body && !(body instanceof FormData);
  if (isJson) headers.set("content-type", "application/json");
  const options = { method, headers, signal, body: isJson ? JSON.stringify(body) : body, cache: "no-store" };
  const response = await fetch(url, options).catch(explainSilence);
  setLost(false);
  if (response.ok) return response;
  const problem = await response.json().catch(() => null);
  if (response.status === 401 && key && key === account.key)
    forgetKey("The daemon no longer knows your key.");
  const message = problem?.error?.message ?? `the server answered ${response.status}`;
  const retryAfterS = Number(response.headers.get("retry-after")) || 0;
  throw new ApiError(response.status, message, retryAfterS, problem?.error?.code);
}

/** `options` may have `tenant`, `signal`, `body` and `key`. */
export async function request(method, url, options = {}) {
  const signal = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), options.signal].filter(Boolean));
  return JSON.parse(await (await open(method, url, { ...options, signal })).text().catch(explainSilence));
}

/** A scope is `{tenant, signal}`: whom a view acts for, and when it is closed. */
export const get = (scope, url) => request("GET", url, scope);

// Without the signal, so that leaving a view does not cancel what was asked in it.
export const post = ({ tenant }, url, body = {}) => request("POST", url, { tenant, body });
export const put = ({ tenant }, url, body) => request("PUT", url, { tenant, body });
export const remove = ({ tenant }, url) => request("DELETE", url, { tenant });

/** Saves the answer as a file, and gives it. A plain link could not carry the key. */
export async function download({ tenant }, url, name) {
  const blob = await (await open("GET", url, { tenant, accept: "*/*" })).blob();
  // Of no type that a browser would show, since it has this page's origin.
  const href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return blob;
}

/** For `.catch`: turns one status into null. */
export const allow = (status) => (error) => {
  if (error.status !== status) throw error;
  return null;
};

function explainSilence(error) {
  if (error.name === "AbortError") throw error;
  setLost(true);
  throw new ApiError(0, "the daemon does not answer");
}

function setLost(isLost) {
  if (connection.isLost !== isLost) redraw();
  connection.isLost = isLost;
}
