"""Runs the `turnkeeper` script in forks of a process that has imported the product, which is most of a start.

A fork has its own pid, session, environment, folder, streams and exit status. But all the product's modules
are loaded in it, and /proc shows the server's command line and environment. `multiprocessing` has such a
server too, but its children skip the interpreter's exit, where the log is flushed and threads are joined.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import time

PACKAGES = ("persistence", "actors", "gateway")
LATE_IMPORTS = ("httpcore2", "truststore")  # httpx2 waits with these until it makes a client.


class ForkedProcess:
    """The part of `subprocess.Popen` that the tests use. The streams are open files."""

    def __init__(self, args, env, stdin, stdout, stderr):
        self.args, self.returncode = [os.fspath(argument) for argument in args], None
        request = {"argv": self.args, "env": {name: os.fspath(value) for name, value in env.items()}}
        self.pid = _ask(request | {"cwd": os.path.realpath(".")}, stdin, stdout, stderr)

    def poll(self):
        if self.returncode is None:
            self.returncode = _ask({"poll": self.pid})
        return self.returncode

    def wait(self, timeout=None):
        began = time.monotonic()
        while self.poll() is None:
            if timeout is not None and time.monotonic() - began > timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@functools.cache
def _server():
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", __file__]
        process = subprocess.Popen(command, stdin=theirs, env={"LANG": "C.UTF-8"}, start_new_session=True)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _ask(request, *files):
    """Each request has a socket of its own, so that threads need no lock."""
    ours, theirs = socket.socketpair()
    with ours, ours.makefile() as answers:
        with theirs:
            socket.send_fds(_server(), [b"?"], [file.fileno() for file in (theirs, *files)])
        ours.sendall(json.dumps(request).encode() + b"\n")
        answer = answers.readline()
    assert answer, "the fork server has died: see the stderr of the first test that failed"
    return json.loads(answer)


def _import_the_product():
    gc.disable()
    for library in LATE_IMPORTS:
        importlib.import_module(library)
    for package in PACKAGES:
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            if not module.name.endswith(".__main__"):
                importlib.import_module(module.name)
    gc.freeze()  # A collection in a fork would otherwise copy every page.
    gc.enable()


def _serve():
    """Returns in each fork, with its request. The server itself exits when the tests do."""
    running = set()
    with socket.socket(fileno=os.dup(0)) as tests:
        while descriptors := socket.recv_fds(tests, 1, 4)[1]:
            with socket.socket(fileno=descriptors.pop(0)) as asker, asker.makefile() as lines:
                request = json.loads(lines.readline())
                if "poll" in request:
                    ended, status = os.waitpid(request["poll"], os.WNOHANG)
                    running.discard(ended)
                    answer = os.waitstatus_to_exitcode(status) if ended else None
                elif answer := os.fork():
                    running.add(answer)
                else:
                    return request, descriptors
                for descriptor in descriptors:
                    os.close(descriptor)
                asker.sendall(json.dumps(answer).encode() + b"\n")
    for pid in running:
        os.kill(pid, signal.SIGKILL)
    os._exit(0)


def _become(request, streams):
    os.setsid()
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    if os.isatty(0):
        os.login_tty(0)  # Only a controlling terminal can turn Ctrl-C into a signal.
        sys.stdout.reconfigure(line_buffering=True)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    time.tzset()
    sys.argv = request["argv"]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _import_the_product()
    _become(*_serve())
