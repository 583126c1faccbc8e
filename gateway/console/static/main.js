import { h, mount, redraw } from "./dom.js";
import { account } from "./key.js";
import { notices, showError } from "./notices.js";
import { createShell } from "./shell.js";
import { createSignIn, redeemLink } from "./sign-in.js";
import { slot } from "./watch.js";

addEventListener("error", ({ message }) => showError(`The console failed: ${message}`));
addEventListener("unhandledrejection", ({ reason }) => showError(`The console failed: ${reason}`));
addEventListener("resize", redraw);
addEventListener("hashchange", () => redeemLink().then(redraw));

await redeemLink();
const screen = slot();
mount(document.getElementById("app"), () => [
  h(
    "div.screen",
    { key: Boolean(account.key) },
    screen(account.key, account.key ? createShell : createSignIn)(),
  ),
  notices(),
]);
