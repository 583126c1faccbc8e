// A session's state and the messages on their way into it: unsent, then pending, until the log has them.
import { allow, get, path, remove } from "../lib/api.js";
import { watch } from "../lib/watch.js";

const MAX_REMEMBERED = 500;

export function createMailbox(scope, session, log) {
  // A withdrawn message's event has no text, so the texts that were seen pending are remembered.
  const texts = new Map();
  // Nor does the list of pending messages have their files.
  const files = new Map();
  const replies = [];
  let accepted = [];

  function remember({ id, text }) {
    texts.set(id, text);
    if (texts.size > MAX_REMEMBERED) texts.delete(texts.keys().next().value);
  }

  const state = watch(scope, 2000, async () => {
    const known = [...accepted];
    const head = await get(scope, path`v1/sessions/${session}`).catch(allow(404));
    const { messages = [] } = head?.pending ? await get(scope, path`v1/sessions/${session}/messages`) : {};
    messages.forEach(remember);
    if (log.lastSeq >= (head?.last_seq ?? 0)) accepted = accepted.filter((letter) => !known.includes(letter));
    return { head, messages };
  });

  const outbox = scope.outbox(scope, session, (letter, { message, reply }) => {
    if (reply) replies.push({ ...letter, reply, after: log.lastSeq });
    if (message) accepted.push({ ...letter, id: message });
    if (letter.files?.length) files.set(letter.id, letter.files);
    remember(letter);
    state.refresh();
  });

  const withFiles = (pending) => ({ ...pending, files: files.get(pending.id) });

  function unsettled(messages) {
    if (!messages.length) return messages;
    const settled = new Set(log.events.map(({ message }) => message));
    return messages.filter(({ id }) => !settled.has(id) && settled.add(id));
  }

  return {
    state,
    texts,
    replies,
    send: outbox.send,
    discard: outbox.discard,
    /** One that the daemon has not acknowledged has its letter as `unsent`. */
    waiting: () =>
      unsettled([
        ...(state.data?.messages ?? []).map(withFiles),
        ...accepted,
        ...outbox.unsent().map((letter) => ({ ...letter, unsent: letter })),
      ]),
    withdraw: (id) => remove(scope, path`v1/sessions/${session}/messages/${id}`).finally(state.refresh),
  };
}
