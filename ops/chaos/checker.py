"""Compares what the clients were told with the stored events, the model's requests and the side effects.

Each check gives the number of faults of each kind.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import takewhile

from ops.chaos.record import Json, Record, SessionRecord

MAX_RESUMES = 3
_URGENT = {"steer", "redirect", "interrupt", "rollback"}


def check_session(session: SessionRecord) -> Counter[str]:
    found = Counter[str]()
    for check in (_check_messages, _check_order, _check_history, _check_turns, _check_results, check_chat):
        found.update(check(session))
    return found


def _of_type(session: SessionRecord, *types: str) -> list[Json]:
    return [event for event in session.events if event["type"] in types]


def _check_messages(session: SessionRecord) -> dict[str, int]:
    fates = _of_type(session, "message.applied", "message.dropped")
    times, fate = Counter(event["message"] for event in fates), {event["message"]: event for event in fates}
    answered = {event["turn"] for event in session.events if event.get("status") == "completed"}
    heard = set().union(*session.prompts)

    def is_lost(message: str) -> bool:
        if not (event := fate.get(message)):
            return True
        if event["type"] == "message.applied":
            return event["turn"] in answered and session.sent[message].parts[0] not in heard
        if event["reason"] == "user_stop":
            return not session.causes["user_stop"]
        return event["reason"] != "withdrawn" or message not in session.maybe_withdrawn

    def is_misreported(message: str) -> bool:
        receipt, event = session.receipts[message], fate.get(message, {})
        told = f"message.{receipt.get('state')}", receipt.get("turn")
        return told != (event.get("type"), event.get("turn"))

    return {
        "messages lost" if session.chat is None else "chat messages lost": sum(
            map(is_lost, session.accepted)
        ),
        "messages applied twice": sum(count > 1 for count in times.values()),
        "false receipts or refusals": sum(map(is_misreported, session.receipts))
        + sum(fate.get(message, {}).get("reason") != "withdrawn" for message in session.withdrawn)
        + len(session.refused & times.keys()),
    }


def _check_order(session: SessionRecord) -> dict[str, int]:
    """An urgent message may overtake any that is not, and a collected one may join an earlier one's turn."""
    applied = _of_type(session, "message.applied")
    in_line = session.accepted & {event["message"] for event in applied}
    waiting = {name: message.mode for name, message in session.sent.items() if name in in_line}
    begun, overtakes = set(), 0
    for event in applied:
        if mode := waiting.get(name := event["message"]):
            overtaken = {waiting[other] for other in takewhile(name.__ne__, waiting)}
            if mode in _URGENT:
                overtaken &= _URGENT
            elif mode == "collect" and event["turn"] in begun:
                overtaken &= {"collect"}
            overtakes += bool(overtaken)
            del waiting[name]
        begun.add(event["turn"])
    return {"messages out of order": overtakes}


def _check_history(session: SessionRecord) -> dict[str, int]:
    """Each request to the model has just what the user had said by some point, with its images."""
    visible: list[tuple[str, str]] = []
    history, histories, altered = tuple[str, ...](), set(), 0
    for event in _of_type(session, "message.applied", "history.rolled_back"):
        if event["type"] == "history.rolled_back":
            visible = [(turn, part) for turn, part in visible if turn != event["hidden_turn"]]
        elif message := session.sent.get(event["message"]):
            visible += [(event["turn"], part) for part in message.parts]
            altered += event["text"] != message.text
        else:
            altered += 1
        histories.add(history := tuple(part for _, part in visible))
    earlier = session.events_when_idle
    return {
        "model requests with a false history": len(session.prompts - histories),
        "histories not read back whole": bool(
            altered or session.events[: len(earlier)] != earlier or session.transcript != history
        ),
    }


def _check_turns(session: SessionRecord) -> dict[str, int]:
    open_turn, broken, resumes, wrong, failed = None, 0, 0, 0, 0
    causes = session.causes.copy()
    for seq, event in enumerate(session.events, 1):
        if event["type"] == "turn.started":
            broken += open_turn is not None
            open_turn, resumes = event["turn"], 0
        broken += event["seq"] != seq or event.get("turn", open_turn) != open_turn
        resumes += event["type"] == "turn.resumed" and event["source"] == "turn_lease_lost"
        if event["type"] == "turn.ended":
            open_turn, source = None, event.get("source")
            failed += event["status"] == "failed" and event.get("error", {}).get("status") != 503
            if source == "turn_lease_lost":
                wrong += resumes != MAX_RESUMES
            elif source:
                causes[source] -= 1
                wrong += causes[source] < 0
    return {
        "turns overlapping or unended": broken + (open_turn is not None),
        "turns that failed without a cause": failed,
        "interrupts with the wrong source": wrong,
    }


def _check_results(session: SessionRecord) -> dict[str, int]:
    """An accepted result is the call's one outcome, unless its turn was interrupted before it read it."""
    requested = {event["call"] for event in _of_type(session, "tool.requested")}
    outcomes = [event for event in _of_type(session, "tool.finished") if event["call"] in requested]
    interrupted = {event["turn"] for event in _of_type(session, "turn.ended") if "source" in event}
    applied = {event["call"]: event["output"] for event in outcomes if event["status"] == "ok"}
    cut_short = {event["call"] for event in outcomes if event["turn"] in interrupted}
    return {
        "caller's results lost": len(session.accepted_results - applied.keys() - cut_short),
        "caller's results doubled or false": len(outcomes)
        - len({event["call"] for event in outcomes})
        + sum(
            call not in session.accepted_results or output != session.results[call]
            for call, output in applied.items()
        ),
    }


def check_chat(session: SessionRecord) -> dict[str, int]:
    """Each answer and remark shows once and in order. One may be missing or late if the chat is told so."""
    due = [
        (event["text"], event["turn"])
        for event in (session.events if session.chat is not None else ())
        if event.get("calls") or event.get("status") == "completed"
    ]
    texts, places = list((session.chat or {}).values()), {text: place for place, (text, _) in enumerate(due)}
    shown = [places[text] for text in texts if text in places]
    excused = session.uncertain if any("may not have arrived" in text for text in texts) else Counter()
    missing = Counter(turn for text, turn in due if text not in texts)
    late = Counter(
        due[place][1] for index, place in enumerate(shown) if place < max(shown[:index], default=0)
    )
    return {
        "chat answers lost": (missing - excused).total(),
        "chat answers doubled": len(shown) - len(set(shown)),
        "chat answers out of order": (late - (excused - missing)).total(),
    }


def check_jobs(record: Record) -> dict[str, int]:
    """A webhook may arrive twice after a crash, but then with one id."""
    ids: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for webhook_id, data in record.deliveries:
        ids[data["job"], data["due"]].add(webhook_id)
    started = [(job, run) for job, runs in record.runs.items() for run in runs if run["session"]]
    turns = [sum(event["type"] == "turn.ended" for event in run["events"]) for _, run in started]
    repeated_dues = sum(len(runs) - len({run["due"] for run in runs}) for runs in record.runs.values())
    return {
        "job runs lost": sum(not runs for runs in record.runs.values()) + turns.count(0),
        "job runs doubled": repeated_dues + sum(count > 1 for count in turns),
        "deliveries lost or doubled": sum(
            len(ids[job, run["due"]]) != 1 or run.get("delivery") != "sent" for job, run in started
        ),
    }


def wrong_effects(record: Record, side_effects: Counter[str]) -> dict[str, list[str]]:
    succeeded = {effect for effect, is_ok in record.effects.items() if is_ok}
    return {
        "tools run twice": [effect for effect, times in side_effects.items() if times > 1],
        "tools off the record": [
            *side_effects.keys() - record.effects.keys(),
            *succeeded - side_effects.keys(),
        ],
    }


def wrong_log_lines(record: Record, lines: Iterable[Json]) -> dict[str, list[Json]]:
    crashes, interrupts = list[Json](), list[Json]()
    for line in lines:
        if line["event"].endswith(".crashed"):
            crashes.append(line)
        elif line["event"] == "turn.interrupted":
            # A node that lost its lease logs that too, though another goes on with the turn.
            right = "turn_lease_lost", record.sources.get(line["turn"], line["source"])
            interrupts += [line] * (line["source"] not in right)
    return {"crashes in a node's log": crashes, "interrupts with the wrong source": interrupts}
