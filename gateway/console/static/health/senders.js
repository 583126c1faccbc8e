// Who waits to be let into a channel, and who has been.
import { path, post, remove } from "../lib/api.js";
import { confirmed } from "../lib/confirm.js";
import { h, redraw } from "../lib/dom.js";
import { excerpt, number } from "../lib/format.js";
import { action, ago, aside, code, empty, section, table } from "../lib/widgets.js";

const MAX_ROWS = 20;

const keyOf = ({ channel, id }) => `${channel.tenant}/${channel.name}/${id}`;
const who = ({ id, name }) => [h("bdi", null, name || id), name && aside(id)];
const where = ({ channel }) => [channel.name, aside(`tenant ${channel.tenant}`)];

export function createSenders(channels) {
  let sought = "";
  const all = (field) =>
    channels.data.channels.flatMap((channel) => channel[field].map((one) => ({ ...one, channel })));

  function approve({ channel: { tenant, name }, code: given }) {
    return post({ tenant }, path`v1/channels/${name}/senders`, { code: given }).finally(channels.refresh);
  }

  async function revoke({ channel: { tenant, name }, id, name: person }) {
    // The id comes first, since a person chooses their own name.
    const question = `Shut ${id} out of ${name}?${person ? ` They go by “${excerpt(person, 60)}”.` : ""}`;
    if (await confirmed(question, "Shut out"))
      await remove({ tenant }, path`v1/channels/${name}/senders/${id}`).finally(channels.refresh);
  }

  function waiting(pairings) {
    return section(
      "Waiting to be paired",
      null,
      table(pairings, keyOf, {
        Sender: who,
        Channel: where,
        Code: (pairing) => code(pairing.code),
        Expires: ({ expires_at: at }) => ago(at),
        "Action#": (pairing) =>
          action("Approve", () => approve(pairing), { subject: `pairing/${pairing.code}` }),
      }),
    );
  }

  function paired(senders) {
    const found = senders.filter(({ id, name }) => `${id} ${name}`.toLowerCase().includes(sought));
    const oninput = ({ target }) => {
      sought = target.value.trim().toLowerCase();
      redraw();
    };
    return section(
      "Paired senders",
      (senders.length > MAX_ROWS || sought) &&
        h("input", { type: "search", placeholder: "Name or id", "aria-label": "Find a sender", oninput }),
      found.length
        ? table(found.slice(0, MAX_ROWS), keyOf, {
            Sender: who,
            Channel: where,
            "Action#": (sender) => action("Revoke", () => revoke(sender), { class: "danger" }),
          })
        : empty("Nobody has that name or id."),
      found.length > MAX_ROWS && h("p.muted", null, `And ${number(found.length - MAX_ROWS)} more.`),
    );
  }

  return () => {
    const [pairings, senders] = [all("pairings"), all("senders")];
    return [pairings.length > 0 && waiting(pairings), senders.length > 0 && paired(senders)];
  };
}
