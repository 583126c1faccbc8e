import { redraw } from "./dom.js";

// Several daemons can share an origin behind one proxy.
const ITEM = `turnkeeper.key:${location.pathname}`;

export const account = { key: localStorage.getItem(ITEM), problem: null };

export function keepKey(key) {
  Object.assign(account, { key, problem: null });
  localStorage.setItem(ITEM, key);
  redraw();
}

export function forgetKey(problem = null) {
  Object.assign(account, { key: null, problem });
  localStorage.removeItem(ITEM);
  redraw();
}

addEventListener("storage", () => {
  account.key = localStorage.getItem(ITEM);
  redraw();
});
