// Messages that the daemon has not acknowledged. Each has its own id, so sending it again is safe.
import { allow, path, post } from "../lib/api.js";
import { redraw } from "../lib/dom.js";
import { keepInTab, keptInTab, randomHex } from "../lib/key.js";
import { showError } from "../lib/notices.js";
import { sleep } from "../lib/watch.js";

export function createOutbox({ signal }) {
  let letters = keptInTab("unsent") ?? [];
  const sending = new Set();
  const listeners = new Set();
  const addressOf = ({ tenant, session }) => `${tenant ?? "default"}/${session}`;
  const lettersTo = (address) => letters.filter((letter) => addressOf(letter) === address);

  function keep(changed) {
    letters = changed;
    redraw();
    try {
      keepInTab("unsent", letters.length ? letters : null);
    } catch (error) {
      showError(`Unsent messages will not outlive a reload: ${error.message}`);
    }
  }

  const discard = (letter) => keep(letters.filter((other) => other !== letter));

  async function flush(address) {
    if (sending.has(address)) return;
    sending.add(address);
    let letter;
    while (!signal.aborted && (letter = lettersTo(address).find(({ isRefused }) => !isRefused))) {
      try {
        const outcome = await deliver(letter);
        discard(letter);
        for (const listener of listeners) listener(letter, outcome);
      } catch (error) {
        Object.assign(letter, { problem: error.message, isRefused: !error.mayPass });
        keep(letters);
        if (error.mayPass) await sleep(1000 * Math.max(1, error.retryAfterS));
        else showError(`A message to ${letter.session} was not sent: ${error.message}`);
      }
    }
    sending.delete(address);
  }

  for (const letter of letters) flush(addressOf(letter));

  /** The outbox of one session. `onAccepted` gets each letter, and `{message, reply}`. */
  return (scope, session, onAccepted) => {
    const to = { tenant: scope.tenant, session };
    const address = addressOf(to);
    const listener = (letter, outcome) => addressOf(letter) === address && onAccepted(letter, outcome);
    listeners.add(listener);
    scope.signal.addEventListener("abort", () => listeners.delete(listener));
    return {
      discard,
      unsent: () => lettersTo(address),
      send(fields) {
        keep([...letters, { ...to, ...fields, id: `web-${randomHex(6)}` }]);
        flush(address);
      },
    };
  };
}

async function deliver({ tenant, session, id, text, mode, agent, files = [] }) {
  if (text.startsWith("/") && !files.length) {
    // 400 means that it is no command, but a message that starts with a slash.
    const url = path`v1/sessions/${session}/commands`;
    const outcome = await post({ tenant }, url, { id, text, agent }).catch(allow(400));
    if (outcome) return outcome;
  }
  await post({ tenant }, path`v1/sessions/${session}/messages`, {
    id,
    text,
    mode,
    agent,
    files: files.map((file) => file.id),
  });
  return { message: id };
}
