"""A turn's events, told in plain words."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from actors.session.core.endings import Interrupt
from gateway.sessions.plain_text import excerpt

Json = dict[str, Any]
_HOW_APPLIED = {"turn": "began the turn", "steer": "steered the turn", "redirect": "redirected the turn"}
_WHY_DROPPED = {"user_stop": "the user stopped the session", "withdrawn": "it was withdrawn"}
_RESOLUTIONS = {
    ("answered", True): "The call was approved.",
    ("answered", False): "The approval was refused.",
    ("expired", False): "The approval expired.",
    ("closed", False): "The approval was closed with its call.",
}
_HOW_FINISHED = {
    "ok": "succeeded",
    "error": "failed",
    "denied": "was denied",
    "cancelled": "was cancelled",
    "yielded_to_background": "went on in the background",
    "unknown": "has an unknown outcome",
}


def tell(events: Sequence[Json]) -> Iterator[str]:
    """`events` begin with the turn's `turn.started`."""
    first, last = events[0], events[-1]
    start = datetime.fromisoformat(first["at"])
    yield f"Turn {first['turn']}, agent {first['agent']}, {start.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    for event in events:
        if sentence := describe(event):
            yield f"{(datetime.fromisoformat(event['at']) - start).total_seconds():8.2f} s  {sentence}"
    if last["type"] != "turn.ended":
        yield "The turn is still open."
        return
    if scores := last.get("scores"):
        yield "Scores: " + excerpt(", ".join(f"{name} {value:g}" for name, value in scores.items()), 500)
    yield f"Tokens: {tokens(last['usage'])}."


def tokens(usage: Json) -> str:
    about = "about " if usage["estimated"] else ""
    cost = f", ${usage['cost']:,.4f}" if "cost" in usage else ""
    return f"{about}{usage['input']} in ({usage['cached_input']} cached), {usage['output']} out{cost}"


def approval_question(request: Json) -> str:
    """In Markdown. The call is in full and escaped, so that what is approved is exactly what was seen."""
    lines = [f"{json.dumps(key)[1:-1]}: {json.dumps(value)}" for key, value in request["arguments"].items()]
    call = code_block("\n".join([json.dumps(request["name"])[1:-1], *lines]))
    return f"The agent wants to run this ({request['risk']} risk). Answer /approve or /deny.\n\n{call}"


def code_block(text: str) -> str:
    fence = "```"
    while fence in text:
        fence *= 2
    return f"{fence}\n{text}\n{fence}"


def describe(event: Json) -> str | None:  # noqa: C901
    match event["type"]:
        case "turn.started":
            trace = f" Its trace is {event['trace']}." if "trace" in event else ""
            return f"Started on node {event['node']}.{trace}"
        case "turn.configured":
            versions = ", ".join(f"{key} version {number}" for key, number in event["versions"].items())
            return f"It runs with {versions}."
        case "message.applied":
            who = excerpt(event.get("sender") or f"the {event['origin']}")
            files = "".join(f" {_attached(file)}" for file in event.get("files", ()))
            return f'A message from {who} {_HOW_APPLIED[event["as"]]}: "{excerpt(event["text"])}"{files}'
        case "file.sent":
            return f"Sent the file {excerpt(event['name'])}, as {event['file']}."
        case "message.dropped":
            reason = _WHY_DROPPED.get(event["reason"], "its parent was stopped")
            return f"Message {excerpt(event['message'])} was dropped, because {reason}."
        case "model.responded":
            return _reply(event)
        case "tool.started":
            arguments = json.dumps(event["arguments"], ensure_ascii=False)
            return f"Running {excerpt(event['name'])} {excerpt(arguments)}"
        case "tool.requested":
            return "The caller was asked to run it."
        case "history.replaced":
            return "The client changed its history, which was taken as it came."
        case "tool.finished":
            return f"The call {_HOW_FINISHED[event['status']]}: {excerpt(event['output'], 120)}"
        case "approval.requested":
            return (
                f"Asked to approve {excerpt(event['name'])} ({event['risk']} risk), as {event['approval']}."
            )
        case "approval.resolved":
            return _RESOLUTIONS[event["reason"], event["approved"]]
        case "process.ended":
            return f"The background process {event['process']} {event['ending']}."
        case "route.decided":
            return f"Routed to the {event['tier']} tier ({event['reason']})."
        case "posture.escalated":
            return f"Escalated beyond its profile, because of {event['trigger']}."
        case "self_correct.ran":
            return f"The self-correction check {'passed' if event['exit_code'] == 0 else 'failed'}."
        case "completion.checked":
            return _check(event)
        case "completion.decided":
            missing = excerpt("".join(f"; {phrase}" for phrase in event["missing"]), 500)
            return f"The completion gate found it {event['status']}{missing}."
        case "history.compacted":
            return "Older messages were summarised."
        case "history.omitted":
            return str(event.get("notice", "Reasoning that the model refused to take back was left out."))
        case "watchdog.warned":
            return f"No progress for half the limit of {event['source']}."
        case "turn.resumed":
            return f"{Interrupt(event['source']).notice} Resumed on node {event['node']}."
        case "turn.ended":
            notice = f" {excerpt(event['notice'], 500)}" if "notice" in event else ""
            if call := event.get("unanswered"):
                notice += f" No reply from the model {call['model']} at attempt {call['attempts']}."
            return f"Ended: {event['status']}, {excerpt(event['exit_reason'])}.{notice}"
    return None


def _attached(file: Json) -> str:
    return f"It has the file {excerpt(file['name'])}. {file.get('notice', '')}".rstrip()


def _check(event: Json) -> str:
    if not (verdict := event.get("verdict")):
        return f"The checker {event['model']} failed: {excerpt(event['error'], 200)}"
    faults = [f"{kind}: {entry}" for kind, entries in verdict.items() for entry in entries]
    return f"The checker {event['model']} found {excerpt('; '.join(faults), 500) or 'no fault.'}"


def _reply(event: Json) -> str | None:
    verb = "was cut off after saying" if event["finish"] == "aborted" else "said"
    actions = [f'{verb} "{excerpt(event["text"])}"'] if event["text"].strip() else []
    if calls := event.get("calls"):
        actions.append("asked for " + excerpt(", ".join(call["name"] for call in calls)))
    if event.get("interim") and not actions:
        return None  # It only marks where an external agent's run paused.
    attempt = f", at attempt {event['attempt']}" if "attempt" in event else ""
    sequel = " The turn went on." if event.get("interim") else ""
    return f"The model {event['model']} {' and '.join(actions) or 'said nothing'}{attempt}.{sequel}"
