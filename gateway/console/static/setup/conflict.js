import { h } from "../lib/dom.js";
import { action, ago, facts } from "../lib/widgets.js";
import { differences, settingsOf } from "./settings.js";

/** Says what became of `base` while it was being edited. `latest` is undefined if it was deleted. */
export function conflict(base, latest, { keepMine, takeTheirs }) {
  const subject = `version ${latest?.version ?? 0} over ${base?.version ?? 0}`;
  const box = (...children) =>
    h("div.conflict", { role: "group", "aria-label": "Changed by someone else" }, children);
  if (!latest)
    return box(
      h(
        "p",
        { role: "alert" },
        h("b", null, "Someone else has deleted this."),
        " You can make it anew, but must give its secrets again.",
      ),
      h("div.buttons", null, action("Keep my version", keepMine, { subject })),
    );
  const [before, now] = [settingsOf(base), settingsOf(latest)];
  const changes = differences(before, now).map((name) => [name, shown(now[name])]);
  return box(
    h(
      "p",
      null,
      h("b", { role: "alert" }, `Someone else has saved version ${latest.version}`),
      " ",
      ago(latest.updated_at),
      changes.length ? ". It has:" : ". Only its secrets can differ.",
    ),
    changes.length > 0 && facts(Object.fromEntries(changes)),
    h(
      "p.muted",
      null,
      "Merging fills these into the form, except where you have changed the same setting. Then check it, and save.",
    ),
    h(
      "div.buttons",
      null,
      action("Merge with my changes", keepMine, { subject }),
      action("Discard my changes", takeTheirs, { subject }),
    ),
  );
}

function shown(value) {
  if (value === undefined) return "Not set";
  const text = value && typeof value === "string" ? value : JSON.stringify(value);
  return h("div.prompt", { tabindex: text.length > 200 || text.includes("\n") ? 0 : null }, text);
}
