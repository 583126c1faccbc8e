"""Compares what the clients were told with the stored events, the model's requests and the side effects."""

from collections import Counter, defaultdict

from ops.chaos.record import Json, Record, SessionRecord

MAX_RESUMES = 3


def check(record: Record) -> Counter[str]:
    """The number of faults of each kind."""
    found = Counter({"invalid model requests": record.invalid_requests})
    found["messages applied twice"] = len(record.prompted_twice)
    for session in record.sessions.values():
        if session.accepted or session.events:
            found.update(_check_messages(session))
            found.update(_check_turns(session))
    events = [event for session in record.sessions.values() for event in session.events]
    events += [event for runs in record.runs.values() for run in runs for event in run.get("events", ())]
    found.update(_check_jobs(record))
    found.update(_check_tools(events, record.side_effects))
    # A node that lost its lease logs that too, though another goes on with the turn.
    sources = {event["turn"]: event.get("source") for event in events if event["type"] == "turn.ended"}
    interrupts = [line for line in record.log if line["event"] == "turn.interrupted"]
    found["interrupts with the wrong source"] += sum(
        line["source"] not in ("turn_lease_lost", sources.get(line["turn"], line["source"]))
        for line in interrupts
    )
    found["crashes in a node's log"] = sum(line["event"].endswith(".crashed") for line in record.log)
    return found


def _check_messages(session: SessionRecord) -> dict[str, int]:
    fates = [event for event in session.events if event["type"].startswith("message.")]
    times, fate = Counter(event["message"] for event in fates), {event["message"]: event for event in fates}

    def is_lost(message: str) -> bool:
        if message not in fate:
            return True
        if fate[message]["type"] == "message.applied":
            return False
        asked = (
            session.causes["user_stop"]
            if fate[message]["reason"] == "user_stop"
            else message in session.maybe_withdrawn
        )
        return not asked

    def is_misreported(message: str) -> bool:
        receipt, event = session.receipts[message], fate.get(message, {})
        agrees = (f"message.{receipt.get('state')}", receipt.get("turn")) == (
            event.get("type"),
            event.get("turn"),
        )
        return not agrees or (message in session.withdrawn and event.get("reason") != "withdrawn")

    applied = {message for message, event in fate.items() if event["type"] == "message.applied"}
    answered = {event["turn"] for event in session.events if event.get("status") == "completed"}
    unheard = {message for message in applied if fate[message]["turn"] in answered} - session.prompted
    return {
        "messages lost": sum(map(is_lost, session.accepted)) + len(unheard),
        "messages applied twice": sum(count > 1 for count in times.values()),
        "false receipts or refusals": sum(map(is_misreported, session.accepted))
        + len(session.refused & times.keys())
        + len(session.prompted - applied),
    }


def _check_turns(session: SessionRecord) -> dict[str, int]:
    open_turn, broken, resumes, wrong = None, 0, 0, 0
    causes = session.causes.copy()
    for seq, event in enumerate(session.events, 1):
        if event["type"] == "turn.started":
            broken += open_turn is not None
            open_turn, resumes = event["turn"], 0
        broken += event["seq"] != seq or event.get("turn", open_turn) != open_turn
        resumes += event["type"] == "turn.resumed" and event["source"] == "turn_lease_lost"
        if event["type"] == "turn.ended":
            open_turn, source = None, event.get("source")
            if source == "turn_lease_lost":
                wrong += resumes != MAX_RESUMES
            elif source:
                causes[source] -= 1
                wrong += causes[source] < 0
    return {
        "turns overlapping or unended": broken + (open_turn is not None),
        "interrupts with the wrong source": wrong,
    }


def _check_jobs(record: Record) -> dict[str, int]:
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
            len(ids[job, run["due"]]) != 1 or run["delivery"] != "sent"
            for job, run in started
            if "delivery" in run
        )
        + sum("delivery" not in run for _, run in started),
    }


def _check_tools(events: list[Json], side_effects: Counter[str]) -> dict[str, int]:
    started = {
        (event["turn"], event["call"]): event["arguments"]["effect"]
        for event in events
        if event["type"] == "tool.started"
    }
    succeeded = {
        started.get((event["turn"], event["call"]))
        for event in events
        if event["type"] == "tool.finished" and event["status"] == "ok"
    }
    return {
        "tools run twice": sum(times > 1 for times in side_effects.values()),
        "tools off the record": len(side_effects.keys() - started.values())
        + len(succeeded - side_effects.keys()),
    }
