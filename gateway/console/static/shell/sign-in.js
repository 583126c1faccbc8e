import { request } from "../lib/api.js";
import { focusOn, h, redraw } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { account, keepKey } from "../lib/key.js";
import { code, onSubmit } from "../lib/widgets.js";

export async function redeemLink() {
  const [, given] = location.hash.match(/^#code=(.*)/) ?? [];
  if (given === undefined) return;
  history.replaceState(null, "", "#/");
  try {
    keepKey((await request("POST", "console/sign-in", { body: { code: given }, key: null })).key);
  } catch (error) {
    account.problem = error.message;
  }
}

async function signIn(form) {
  const key = form.key.trim();
  try {
    if (!/^[ -~]+$/.test(key)) throw new Error("there is no such key");
    await request("GET", "v1/me", { key });
    keepKey(key);
  } catch (error) {
    account.problem = error.message;
    redraw();
  }
}

export function createSignIn() {
  document.title = "Sign in · Turnkeeper";
  focusOn("#key");
  return () =>
    h(
      "main.sign-in",
      null,
      h(
        "form",
        { onsubmit: onSubmit(signIn) },
        h("h1.brand", null, h("img", { src: "console/icon.svg", alt: "" }), "Turnkeeper"),
        h("label", { for: "key" }, "Key"),
        h("input", {
          id: "key",
          name: "key",
          type: "password",
          required: true,
          autocomplete: "current-password",
          "aria-describedby": "key-help",
        }),
        account.problem && h("p.problem", { role: "alert" }, sentence(account.problem)),
        h("button.primary", null, "Sign in"),
        h(
          "p.muted",
          { id: "key-help" },
          "The admin key is ",
          code("server.admin_key"),
          " in the configuration, or else the file ",
          code("admin.key"),
          " in the state folder. A tenant's key works too. ",
          "This browser keeps the key until you sign out.",
        ),
      ),
    );
}
