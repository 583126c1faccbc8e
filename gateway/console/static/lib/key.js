// The key that this browser is signed in with, and what a tab keeps while it is.
import { redraw } from "./dom.js";

// Several daemons can share an origin behind one proxy.
const item = (name) => `turnkeeper.${name}:${location.pathname}`;
const [KEY, SIGN_IN, PROBLEM] = ["key", "sign-in", "problem"].map(item);

export const account = {
  key: localStorage.getItem(KEY),
  problem: sessionStorage.getItem(PROBLEM),
  isLeaving: false,
};

// crypto.randomUUID is missing on plain HTTP.
export function randomHex(bytes) {
  const random = crypto.getRandomValues(new Uint8Array(bytes));
  return Array.from(random, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function keepKey(key) {
  const wasSignedIn = account.key && account.key !== key;
  localStorage.setItem(SIGN_IN, randomHex(8));
  localStorage.setItem(KEY, key);
  if (wasSignedIn) return leave();
  Object.assign(account, { key, problem: null });
  claimTab();
  redraw();
}

export function forgetKey(problem = null) {
  localStorage.removeItem(KEY);
  localStorage.removeItem(SIGN_IN);
  leave(problem);
}

/** What `keepInTab` has kept. It outlives a reload, but neither the tab nor a sign-out. */
export const keptInTab = (name) => JSON.parse(sessionStorage.getItem(item(`tab.${name}`)));

/** Null forgets it. Throws if the browser's storage is full. */
export function keepInTab(name, value) {
  if (value === null || account.isLeaving) sessionStorage.removeItem(item(`tab.${name}`));
  else sessionStorage.setItem(item(`tab.${name}`), JSON.stringify(value));
}

/** Loads the page anew, which no variable, node or request of the last tenant outlives. */
function leave(problem) {
  Object.assign(account, { key: null, isLeaving: true });
  clearTab();
  if (problem) sessionStorage.setItem(PROBLEM, problem);
  redraw();
  history.replaceState(null, "", location.pathname);
  location.reload();
}

function clearTab() {
  const isOurs = (name) => name.startsWith("turnkeeper.") && name.endsWith(`:${location.pathname}`);
  for (const name of Object.keys(sessionStorage).filter(isOurs)) sessionStorage.removeItem(name);
}

/** A tab that the browser restores may have missed a sign-out. */
function claimTab() {
  const signIn = localStorage.getItem(SIGN_IN);
  if (!account.key || sessionStorage.getItem(SIGN_IN) !== signIn) clearTab();
  if (signIn) sessionStorage.setItem(SIGN_IN, signIn);
}

function followOtherTabs() {
  const key = localStorage.getItem(KEY);
  if (key === account.key || account.isLeaving) return;
  if (account.key) return leave();
  account.key = key;
  claimTab();
  redraw();
}

claimTab();
addEventListener("storage", followOtherTabs);
addEventListener("pageshow", followOtherTabs);
