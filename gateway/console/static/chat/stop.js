// Stop keeps its own wait between presses. Under the shared one, someone who has just approved the wrong
// command, and now presses Stop again and again, would never get through.
import { path, post } from "../lib/api.js";
import { redraw } from "../lib/dom.js";
import { press, SECOND_PRESS_MS } from "../lib/guard.js";
import { action } from "../lib/widgets.js";
import { focusComposer } from "./composer.js";

let stoppedAt = -Infinity;

const isTooSoon = () => performance.now() - stoppedAt < SECOND_PRESS_MS;

export function stopButtons({ scope, name, log, mailbox }) {
  const head = mailbox.state.data?.head;
  // The stream may be broken while requests still pass.
  const turn = (head?.last_seq > log.lastSeq ? head.turn : log.openTurn) ?? undefined;
  const pending = mailbox.waiting().filter(({ unsent }) => !unsent).length;

  function button(label, body, off) {
    function stop() {
      if (isTooSoon()) return;
      stoppedAt = performance.now();
      press();
      setTimeout(redraw, SECOND_PRESS_MS + 1);
      focusComposer();
      return post(scope, path`v1/sessions/${name}/stop`, body).finally(mailbox.state.refresh);
    }
    return action(label, stop, { harmless: true, off: off || isTooSoon() });
  }

  return [
    turn && pending > 0 && button("Stop turn only", { turn, keep_pending: true }),
    button(pending ? `Stop and drop ${pending}` : "Stop", { turn }, !turn && !pending),
  ];
}
