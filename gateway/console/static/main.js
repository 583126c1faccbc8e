import { confirmation } from "./lib/confirm.js";
import { h, mount, redraw } from "./lib/dom.js";
import { account } from "./lib/key.js";
import { notices, showError } from "./lib/notices.js";
import { slot } from "./lib/watch.js";
import { createShell } from "./shell/shell.js";
import { createSignIn, redeemLink } from "./shell/sign-in.js";

addEventListener("error", ({ message }) => showError(`The console failed: ${message}`));
addEventListener("unhandledrejection", ({ reason }) => showError(`The console failed: ${reason}`));
addEventListener("resize", redraw);
addEventListener("hashchange", () => redeemLink().then(redraw));

await redeemLink();
const screen = slot();
const page = () => [
  h(
    "div.screen",
    { key: Boolean(account.key) },
    screen(account.key, account.key ? createShell : createSignIn)(),
  ),
  notices(),
  confirmation(),
];
mount(document.getElementById("app"), () => !account.isLeaving && page());
