// Which events the model no longer sees. It follows `Visibility` in actors/session/log.py.

const isUsers = ({ type, item, origin = "user" }) =>
  (type === "message.applied" || item?.type === "user") && ["user", "job"].includes(origin);

/** The id by which the API knows a user's message, to edit it or to fork before it. */
export function transcriptId(event) {
  return isUsers(event) && (event.known_as ?? event.message ?? event.id ?? `imported-${event.seq}`);
}

/** Maps the seq of each hidden event to why it is hidden. */
export function hiddenEvents(events) {
  const hidden = new Map();
  let hiddenFrom = Infinity;
  let undos = 0;
  let rolledBack = null;
  let refusedAt = null;
  let isCleared = false;

  function reason(event) {
    const { type, seq } = event;
    if (isCleared) return "before the new start";
    isCleared = type === "history.cleared";
    if (seq >= hiddenFrom) return "replaced";
    if (rolledBack) {
      if (type === "turn.started" && event.turn === rolledBack) rolledBack = null;
      return "rolled back";
    }
    if (event.termination?.boundary === "request") refusedAt ??= undos;
    if (refusedAt === undos) {
      if (type === "message.applied") return "refused by a hook";
      if (type === "model.responded" || event.item?.type === "assistant") refusedAt = null;
    }
    if (type === "history.rolled_back") rolledBack = event.hidden_turn;
    else if (type === "history.rewound") hiddenFrom = event.hidden_from;
    else if (type === "history.undone") undos++;
    else if (undos) {
      if (isUsers(event)) undos--;
      return "undone";
    }
  }

  for (const event of events.toReversed()) {
    const why = reason(event);
    if (why) hidden.set(event.seq, why);
  }
  return hidden;
}
