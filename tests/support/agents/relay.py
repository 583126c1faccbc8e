"""Joins its standard input and output to a port on loopback.

The ACP SDK takes over a second to import, which this spares each session. The agent ends when this does.
"""

import os
import socket
import sys
import threading

connection = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
connection.sendall(os.environ["MODEL_URL"].encode() + b"\n")


def pass_on_output():
    while data := connection.recv(65536):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    os._exit(0)


threading.Thread(target=pass_on_output, daemon=True).start()
while data := os.read(0, 65536):
    connection.sendall(data)
