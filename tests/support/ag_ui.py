"""Plays an AG-UI agent by hand, on the model's stand-in."""

from ag_ui.core import RunAgentInput

from tests.support.model_server import PATIENCE_S

STARTED = {"type": "RUN_STARTED", "threadId": "t", "runId": "r"}


def settings_for(server, agent="default"):
    settings = {"model": None, "engine": "ag-ui", "url": server.url}
    return {f"agents.{agent}.{key}": value for key, value in settings.items()}


def event(kind, **fields):
    return {"type": kind, **fields}


def text(*deltas, id="answer"):
    contents = [event("TEXT_MESSAGE_CONTENT", messageId=id, delta=delta) for delta in deltas]
    return [event("TEXT_MESSAGE_START", messageId=id), *contents, event("TEXT_MESSAGE_END", messageId=id)]


def call(id, name="ship", arguments="{}", message=None):
    return [
        event("TOOL_CALL_START", toolCallId=id, toolCallName=name, parentMessageId=message),
        event("TOOL_CALL_ARGS", toolCallId=id, delta=arguments),
        event("TOOL_CALL_END", toolCallId=id),
    ]


def result(id, content="done"):
    return event("TOOL_CALL_RESULT", toolCallId=id, messageId=f"result-{id}", content=content)


class Run:
    """Its request has passed the official SDK's validation."""

    def __init__(self, request):
        self.request, self.body, self._has_started = request, request.body, False
        RunAgentInput.model_validate(self.body)
        self.messages = self.body["messages"]
        assert len({message["id"] for message in self.messages}) == len(self.messages)

    @classmethod
    def next(cls, server):
        return cls(server.unplayed.get(timeout=PATIENCE_S))

    @property
    def said(self):
        return [message["content"] for message in self.messages if message["content"]]

    @property
    def answers(self):
        return {entry["interruptId"]: entry["payload"]["approved"] for entry in self.body.get("resume", [])}

    def send(self, *events):
        self.request.frames(*([] if self._has_started else [STARTED]), *events)
        self._has_started = True
        return self

    def finish(self, *events, **fields):
        self.send(*events, event("RUN_FINISHED", threadId="t", runId="r", **fields)).request.end()

    def answer(self, words="ok", **fields):
        self.finish(*text(words), **fields)

    def interrupt(self, *interrupts):
        self.finish(outcome={"type": "interrupt", "interrupts": interrupts})

    def fail(self, *events, **fields):
        self.send(*events, event("RUN_ERROR", message="out of order", **fields)).request.end()
