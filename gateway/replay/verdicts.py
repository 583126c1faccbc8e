"""What the router and the completion gate would have decided."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from actors.call_profile import Deed
from actors.policies.completion.decision import Completion
from actors.policies.completion.gate import Gate
from actors.policies.routing import Route, Tier, TierRouter
from actors.policies.signals import Reading, read_deed
from gateway.replay.recording import Call
from gateway.replay.turns import Turn


class RoutedCall(Struct, frozen=True):
    turn: int
    call: Call
    deed: Deed
    reading: Reading
    route: Route
    """The choice after the call."""


def route_calls(turns: Sequence[Turn], start: Tier, threshold: float) -> Iterator[RoutedCall]:
    for number, turn in enumerate(turns, 1):
        router = TierRouter(start, threshold)
        for call, deed in turn.calls:
            router.witness(deed)
            yield RoutedCall(number, call, deed, read_deed(deed), router.choose(deed.step + 1))


def judge(turn: Turn, verifiers: Sequence[str]) -> Completion:
    gate = Gate(verifiers)
    for request in turn.requests:
        gate.hear(request)
    for _, deed in turn.calls:
        gate.witness(deed)
    return gate.decide("answered")
