"""The MCP server for an agent that takes none over HTTP. It posts each line that it reads to the gateway.

The agent starts it, perhaps in the sandbox, so it uses the standard library alone.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit


def relay(request: bytes) -> None:
    url = urlsplit(os.environ["MCP_URL"])
    connection = HTTPConnection(url.netloc)
    try:
        connection.request("POST", url.path, request, {"authorization": os.environ["MCP_AUTHORIZATION"]})
        response = connection.getresponse()
        if not (answer := response.read()) and response.status >= 400:
            raise HTTPException(response.reason)
    except (OSError, HTTPException) as error:
        failure = {"code": -32603, "message": f"The gateway did not take the request: {error}"}
        answer = json.dumps(
            {"jsonrpc": "2.0", "id": json.loads(request).get("id"), "error": failure}
        ).encode()
    finally:
        connection.close()
    if answer:
        sys.stdout.buffer.write(answer + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with ThreadPoolExecutor() as threads:  # A call may wait long for its approval.
        for line in sys.stdin.buffer:
            threads.submit(relay, line)
