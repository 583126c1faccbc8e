"""An ACP agent that a test plays by hand: it joins its standard streams to the test's socket.

The test's side is `tests/support/acp.py`. It imports little, so that it starts at once.
"""

import os
import select
import socket
import sys

with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as test, test.makefile("rb", 0) as orders:
    test.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        if test in select.select([0, test], [], [])[0]:
            exec(orders.readline() or "sys.exit()")
        elif data := os.read(0, 65536):
            test.sendall(data)
        else:
            break
