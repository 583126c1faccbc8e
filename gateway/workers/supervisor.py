"""Forks the workers, replaces those that end, and passes signals on. It serves no request itself.

It runs no event loop that a fork could inherit, and imports none of the operator's modules, whose
connections and threads a fork would share or lose.
"""

import math
import os
import select
import signal
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import structlog

from gateway.config.convert import ConfigError
from gateway.config.load import read_text
from gateway.config.reload import as_reloaded
from gateway.config.schema import Config
from gateway.daemon import announce, daemon_name, listen
from gateway.startup.errors import CannotStart
from gateway.telemetry.logs import configure_logging
from gateway.wiring import load_config
from gateway.workers import messages
from gateway.workers.balance import UNAVAILABLE, Loads
from gateway.workers.child import Child
from gateway.workers.totals import Totals
from gateway.workers.worker import Assignment, work

FIRST_BACKOFF_S, MAX_BACKOFF_S = 0.25, 30
STABLE_AFTER_S = 30
"""A worker that has lived this long is replaced at once."""
EXIT_TIMEOUT_S = 7
"""After the drain: for handing turns back and closing. Then a worker is killed."""
MEASURE_TIMEOUT_S = 1
_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD)
_ENDED_FROM_OUTSIDE = (0, -signal.SIGTERM, -signal.SIGKILL)

log = structlog.get_logger()


def supervise(config: Config, config_path: Path) -> int:
    """Returns the exit status, in the supervisor and in each worker."""
    if assignment := _Supervisor(config, config_path).run():
        return work(assignment)
    log.info("daemon.stopped")
    return 0


@dataclass(frozen=True)
class _Offer:
    """A reload that no worker has judged yet. Only they can, since it may name Python modules."""

    order: messages.Reload
    config: Config


@dataclass(frozen=True)
class _Scrape:
    asker: Child
    number: int
    deadline: float


class _Supervisor:
    def __init__(self, config: Config, config_path: Path) -> None:
        self._config = config
        """The one in force, which a new worker starts with whatever the file says by now."""
        self._config_path = config_path
        self._name = daemon_name(config)
        self._port = listen(config)
        self._admin_key = announce(config, self._port.url)
        self._numbers = range(1, config.server.workers + 1)
        self._loads = Loads(len(self._numbers))
        self._children: dict[int, Child] = {}
        """By number."""
        self._start_at = dict.fromkeys(self._numbers, 0.0)
        self._backoff_s = dict.fromkeys(self._numbers, 0.0)
        self._offers: dict[int, _Offer] = {}
        self._reloads = 0
        self._totals = Totals()
        self._scrapes: list[_Scrape] = []
        self._was_ready = False
        self._stopping = False
        self._kill_at = math.inf
        self._failure: str | None = None
        self._signals, self._signal_writer = socket.socketpair()

    def run(self) -> Assignment | None:
        """Returns an assignment in each fork, and nothing once the daemon has stopped."""
        configure_logging(self._name, among_workers=True)
        self._signal_writer.setblocking(False)
        signal.set_wakeup_fd(self._signal_writer.fileno())
        for one in _SIGNALS:
            signal.signal(one, lambda *_: None)
        while self._children or not self._stopping:
            for number in [number for number, at in self._start_at.items() if at <= time.monotonic()]:
                if assignment := self._fork(number):
                    return assignment
            self._wait()
            self._answer_scrapes()
            if time.monotonic() >= self._kill_at:
                self._kill_all()
        if self._failure:
            raise CannotStart(self._failure)
        return None

    def _fork(self, number: int) -> Assignment | None:
        ours, theirs = socket.socketpair()
        for end in (ours, theirs):
            end.setblocking(False)
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)  # Or a worker's could pass for the supervisor's.
        try:
            if not (pid := os.fork()):
                ours.close()
                return self._become_worker(number, theirs)
        except OSError as error:
            ours.close()
            self._replace(number, f"cannot start a worker: {error.strerror}", lived_s=0, failed_to_start=True)
        else:
            del self._start_at[number]
            self._children[number] = child = Child(number, pid, ours)
            for offer in self._offers.values():
                child.send(offer.order)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        theirs.close()
        return None

    def _become_worker(self, number: int, link: socket.socket) -> Assignment:
        # SIGINT and SIGHUP still do nothing: a terminal sends them to all, and the supervisor passes them on.
        signal.set_wakeup_fd(-1)
        for one in (signal.SIGTERM, signal.SIGCHLD):
            signal.signal(one, signal.SIG_DFL)
        for inherited in (self._signals, self._signal_writer, *(one.link for one in self._children.values())):
            inherited.close()
        return Assignment(
            number=number,
            name=f"{self._name}/{number}",
            config=self._config,
            config_path=self._config_path,
            admin_key=self._admin_key,
            port=self._port,
            loads=self._loads,
            link=link,
        )

    def _wait(self) -> None:
        """For a signal, a message or the next deadline, and acts on what has come."""
        poll = select.poll()
        poll.register(self._signals, select.POLLIN)
        for child in self._children.values():
            child.flush()
            if not child.has_hung_up:
                poll.register(child.link, select.POLLIN | (select.POLLOUT if child.unsent else 0))
        deadline = min(
            self._kill_at, *self._start_at.values(), *(one.deadline for one in self._scrapes), math.inf
        )
        woken = dict(poll.poll(max(0, min(deadline - time.monotonic(), 60)) * 1000))
        for child in self._children.values():
            if child.link.fileno() in woken:
                self._hear(child)
        if self._signals.fileno() in woken:
            self._act_on_signals()

    def _act_on_signals(self) -> None:
        # Exits come last: a stop that was sent to the whole process group may be their cause.
        for number in sorted(self._signals.recv(256), key=lambda number: number == signal.SIGCHLD):
            if number == signal.SIGCHLD:
                self._reap()
            elif number == signal.SIGHUP:
                self._offer_reload()
            else:
                self._stop(hurry=self._stopping)

    def _hear(self, child: Child) -> None:
        for report in child.receive():
            match report:
                case messages.Ready():
                    child.is_ready = True
                    self._note_ready()
                case messages.Failed(cause):
                    child.failure = cause
                case messages.Reloaded(number, accepted):
                    if (offer := self._offers.pop(number, None)) and accepted:
                        self._config = offer.config
                case messages.Measured(snapshot):
                    child.owes_metrics = False
                    self._totals.note(child.number, snapshot)
                case messages.Scrape(number):
                    self._begin_scrape(child, number)

    def _ready(self) -> list[Child]:
        return [child for child in self._children.values() if child.is_ready]

    def _note_ready(self) -> None:
        if not self._was_ready and len(self._ready()) == len(self._numbers):
            self._was_ready = True
            state_dir = str(self._config.server.state_dir)
            log.info("daemon.ready", url=self._port.url, state_dir=state_dir, workers=len(self._numbers))

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:  # As a container's first process, orphans too.
                for child in [child for child in self._children.values() if child.pid == ended[0]]:
                    self._note_exit(child, os.waitstatus_to_exitcode(ended[1]))

    def _note_exit(self, child: Child, status: int) -> None:
        self._hear(child)
        child.link.close()
        del self._children[child.number]
        self._loads.set(child.number, UNAVAILABLE)
        self._totals.note_exit(child.number)
        ending = f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
        cause = child.failure or f"worker {child.number} {ending}"
        if not self._stopping:
            failed_to_start = not child.is_ready and status not in _ENDED_FROM_OUTSIDE
            self._replace(
                child.number, cause, time.monotonic() - child.started_at, failed_to_start=failed_to_start
            )
        elif status not in _ENDED_FROM_OUTSIDE and not self._failure:
            log.error("worker.exited", worker=child.number, cause=cause)

    def _replace(self, number: int, cause: str, lived_s: float, *, failed_to_start: bool) -> None:
        if failed_to_start and not (self._was_ready and self._ready()):
            self._failure = cause
            return self._stop(hurry=True)
        wait_s = 0 if lived_s > STABLE_AFTER_S else self._backoff_s[number]
        self._backoff_s[number] = min(max(2 * wait_s, FIRST_BACKOFF_S), MAX_BACKOFF_S)
        if not self._children:  # Connections would wait for as long.
            wait_s = min(wait_s, FIRST_BACKOFF_S)
        self._start_at[number] = time.monotonic() + wait_s
        log.error("worker.exited", worker=number, cause=cause, replaced_in_s=wait_s)
        return None

    def _offer_reload(self) -> None:
        try:
            text = read_text(self._config_path)
            config = as_reloaded(load_config(self._config_path, text), self._config)
        except ConfigError as error:
            log.error("config.rejected", cause=str(error))
            return
        self._reloads += 1
        self._offers[self._reloads] = offer = _Offer(messages.Reload(self._reloads, text), config)
        for child in self._children.values():
            child.send(offer.order)

    def _stop(self, *, hurry: bool) -> None:
        if not (self._stopping or self._failure):
            log.info("daemon.draining", seconds=float(self._config.server.drain))
        self._stopping = True
        self._start_at.clear()
        self._port.close()
        drain_s = 0 if hurry else self._config.server.drain
        self._kill_at = min(self._kill_at, time.monotonic() + drain_s + EXIT_TIMEOUT_S)
        for child in self._children.values():
            child.send(messages.Stop(hurry))

    def _kill_all(self) -> None:
        self._kill_at = math.inf
        for child in self._children.values():
            log.error("worker.killed", worker=child.number, cause="it did not stop in time")
            os.kill(child.pid, signal.SIGKILL)

    def _begin_scrape(self, asker: Child, number: int) -> None:
        self._scrapes.append(_Scrape(asker, number, time.monotonic() + MEASURE_TIMEOUT_S))
        for child in self._ready():
            if not child.owes_metrics:
                child.owes_metrics = True
                child.send(messages.Measure())

    def _answer_scrapes(self) -> None:
        answered = {child.number for child in self._ready() if not child.owes_metrics}
        is_up = {number: number in answered for number in self._numbers}
        while self._scrapes and (
            len(answered) == len(self._ready()) or self._scrapes[0].deadline <= time.monotonic()
        ):
            scrape = self._scrapes.pop(0)
            scrape.asker.send(messages.Scraped(scrape.number, self._totals.text(scrape.asker.number, is_up)))
