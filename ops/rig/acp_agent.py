"""An ACP agent that answers every prompt at once, with the stand-in model's first word.

Given a file, it sends the list of updates in that instead.
"""

import json
import sys
import time
from pathlib import Path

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
    updates = json.loads(Path(sys.argv[1]).read_text()) if sys.argv[1:] else [WORD]
    for request in map(json.loads, sys.stdin):
        if request["method"] == "session/prompt":
            for update in updates:
                send(method="session/update", params={"sessionId": "s", "update": update})
            time.sleep(REST_OF_ANSWER_S)
        if "id" in request:
            send(id=request["id"], result=RESULTS[request["method"]])
