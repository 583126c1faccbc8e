"""An ACP agent that answers every prompt at once, with the stand-in model's first word."""

import json
import sys
import time

REST_OF_ANSWER_S = 0.02
RESULTS = {
    "initialize": {"protocolVersion": 1},
    "session/new": {"sessionId": "s"},
    "session/prompt": {"stopReason": "end_turn"},
}
WORD = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "word00 "}}


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if request["method"] == "session/prompt":
            send(method="session/update", params={"sessionId": "s", "update": WORD})
            time.sleep(REST_OF_ANSWER_S)
        if "id" in request:
            send(id=request["id"], result=RESULTS[request["method"]])
