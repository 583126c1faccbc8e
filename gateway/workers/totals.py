"""Adds the workers' metrics up to the daemon's.

A counter never falls: a worker that is silent or gone keeps the share that it last reported.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from msgspec import Struct
from prometheus_client import REGISTRY, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from gateway.telemetry.metrics import ADDITIVE_GAUGES

_START_TIME = "process_start_time_seconds"


class Family(Struct):
    help: str
    type: str
    samples: dict[tuple[str, tuple[tuple[str, str], ...]], float]
    """By name and labels."""


Snapshot = dict[str, Family]


def take_snapshot() -> Snapshot:
    return {
        metric.name: Family(
            metric.documentation,
            metric.type,
            {(one.name, tuple(one.labels.items())): float(one.value) for one in metric.samples},
        )
        for metric in REGISTRY.collect()
    }


class Totals:
    def __init__(self) -> None:
        self._living: dict[int, Snapshot] = {}
        self._departed: Snapshot = {}
        self._exits = 0

    def note(self, worker: int, snapshot: Snapshot) -> None:
        self._living[worker] = snapshot

    def note_exit(self, worker: int) -> None:
        self._exits += 1
        last = self._living.pop(worker, {})
        _add(self._departed, {name: family for name, family in last.items() if _accumulates(family)})

    def text(self, asker: int, is_up: Mapping[int, bool]) -> str:
        """A gauge that does not add up is about the store, and the asker has just brought it up to date."""
        totals: Snapshot = {}
        _add(totals, self._departed)
        for worker, snapshot in self._living.items():
            _add(totals, snapshot if worker == asker else _additive(snapshot))
        own = {name: family for name, family in take_snapshot().items() if name.startswith("process_")}
        totals.pop(_START_TIME, None)
        _add(totals, own)
        return generate_latest(_Collected([*_metrics(totals), *self._of_workers(is_up)])).decode()

    def _of_workers(self, is_up: Mapping[int, bool]) -> Iterator[Metric]:
        up = GaugeMetricFamily("turnkeeper_worker_up", "Whether it answered this scrape.", labels=["worker"])
        for worker, value in is_up.items():
            up.add_metric([str(worker)], value)
        yield up
        yield CounterMetricFamily("turnkeeper_worker_exits", "Workers that have ended.", self._exits)


@dataclass
class _Collected:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def _accumulates(family: Family) -> bool:
    return family.type in ("counter", "histogram", "summary")


def _additive(snapshot: Snapshot) -> Snapshot:
    return {name: one for name, one in snapshot.items() if _accumulates(one) or name in ADDITIVE_GAUGES}


def _add(totals: Snapshot, snapshot: Snapshot) -> None:
    for name, family in snapshot.items():
        samples = totals.setdefault(name, Family(family.help, family.type, {})).samples
        for key, value in family.samples.items():
            samples[key] = samples.get(key, 0) + value


def _metrics(totals: Snapshot) -> Iterator[Metric]:
    for name, family in totals.items():
        metric = Metric(name, family.help, family.type)
        for (sample, labels), value in family.samples.items():
            metric.add_sample(sample, dict(labels), value)
        yield metric
