"""Plays an AG-UI agent on the tests' model server, to write the logs that only an external agent does."""


def settings(model):
    return {"agents.default.model": None, "agents.default.engine": "ag-ui", "agents.default.url": model.url}


def begin_run(model):
    run = model.next()
    return run.frames({"type": "RUN_STARTED", "threadId": run.body["threadId"], "runId": run.body["runId"]})


def say(run, text):
    return run.frames({"type": "TEXT_MESSAGE_CHUNK", "messageId": text, "delta": text})


def answer(run, text):
    say(run, text).frames(
        {"type": "RUN_FINISHED", "threadId": run.body["threadId"], "runId": run.body["runId"]}
    )
    run.end()


def overlap_two_calls(run):
    """The second begins and ends while the first is open."""
    for name in ("slow", "quick"):
        say(run, f"Trying {name}.").frames(
            {"type": "TOOL_CALL_START", "toolCallId": name, "toolCallName": name},
            {"type": "TOOL_CALL_END", "toolCallId": name},
        )
    for name in ("quick", "slow"):
        run.frames(
            {"type": "TOOL_CALL_RESULT", "toolCallId": name, "messageId": name, "content": f"{name} result"}
        )
    return run


def play_a_steered_turn(model, session):
    """For a turn that has been asked for."""
    run = overlap_two_calls(begin_run(model))
    session.send("And then?", "steer")
    answer(run, "First answer.")
    answer(begin_run(model), "Second answer.")
    return session.ending()
