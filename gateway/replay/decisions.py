"""What the router and the completion gate would have decided."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from actors.call_profile import FinishedCall
from actors.policies.completion.gate import Gate
from actors.policies.routing import TierChoice, TierRouter
from actors.policies.signals import Reading, read_call
from actors.session.core.policy_records import Completion, Tier
from gateway.replay.recording import RecordedCall
from gateway.replay.turns import RecordedTurn


class RoutedCall(Struct, frozen=True):
    turn: int
    call: RecordedCall
    finished: FinishedCall
    reading: Reading
    route: TierChoice
    """The choice after the call."""


def route_calls(turns: Sequence[RecordedTurn], start: Tier, threshold: float) -> Iterator[RoutedCall]:
    for number, turn in enumerate(turns, 1):
        router = TierRouter(start, threshold)
        for call, finished in turn.calls:
            router.witness(finished)
            yield RoutedCall(number, call, finished, read_call(finished), router.choose(finished.step + 1))


def judge(turn: RecordedTurn, verifiers: Sequence[str]) -> Completion:
    gate = Gate(verifiers)
    for request in turn.requests:
        gate.hear(request)
    for _, finished in turn.calls:
        gate.witness(finished)
    return gate.decide("answered")
