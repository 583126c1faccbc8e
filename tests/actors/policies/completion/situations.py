"""Records to judge sentences against."""

from actors.call_profile import CallProfile, FinishedCall
from actors.policies.completion.gate import Gate
from actors.tools.analysis.profiles import file_profile, shell_profile

WORKSPACE = "/work/space"


def ran(command, exit_code=0, output="", status=None):
    fact = shell_profile(command, WORKSPACE)
    if status:
        return FinishedCall("shell", fact, status, None, output, 1, command)
    return FinishedCall("shell", fact, "error" if exit_code else "ok", exit_code, output, 1, command)


def wrote(path, status="ok"):
    return FinishedCall("write_file", file_profile("write", [path], WORKSPACE), status, None, "", 1)


def read(path):
    return FinishedCall("read_file", file_profile("read", [path], WORKSPACE), "ok", None, "", 1)


def used(tool, status="ok"):
    return FinishedCall(tool, CallProfile("other", "high"), status, None, "", 1)


WRITES = [wrote("config.py"), wrote("a.py")]
PASS = ran("pytest", 0, "12 passed in 0.41s")
FAIL = ran("pytest", 1, "2 failed, 10 passed in 0.41s")


def gate_after(deeds=(), *messages, tools=("shell", "write_file"), effects=None, earlier=()):
    gate = Gate(effects=effects)
    gate.offer(tools)
    for finished in earlier:
        gate.witness(finished)
    gate.begin_turn()
    for message in messages:
        gate.hear(message)
    for finished in deeds:
        gate.witness(finished)
    return gate


def shown(text, deeds=(), *messages, chunk=None, **settings):
    claims, size = gate_after(deeds, *messages, **settings).filter(), chunk or len(text) or 1
    return "".join(claims.feed(text[at : at + size]) for at in range(0, len(text), size)) + claims.finish()
