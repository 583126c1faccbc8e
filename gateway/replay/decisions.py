"""What the router, the `fast` profile and the completion gate would have decided."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import asdict

from actors.call_profile import FinishedCall
from actors.models.think_tags import answer_in
from actors.policies.completion.gate import Gate
from actors.policies.posture import Posture, Stance, Triggers
from actors.policies.routing import TierChoice, TierRouter
from actors.policies.signals import Reading, read_call
from actors.session.core.policy_records import Completion, Tier, Trigger
from gateway.config.policies import BUILT_IN_PROFILES
from gateway.config.schema import AgentSettings
from gateway.replay.recording import RecordedCall, RecordedPrompt, Recording
from gateway.replay.turns import RecordedStep, split_turns


class Options(Struct, frozen=True):
    start: Tier
    threshold: float
    verifiers: Sequence[str]


class RoutedCall(Struct, frozen=True):
    call: RecordedCall
    finished: FinishedCall
    reading: Reading
    route: TierChoice
    """The choice after the call."""


class Escalation(Struct, frozen=True):
    step: int
    trigger: Trigger


@dataclass
class TurnDecisions:
    completion: Completion = field(init=False)
    tiers: list[Tier] = field(default_factory=list)
    """Of each model call."""
    calls: list[RoutedCall] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    escalation: Escalation | None = None


def decide(recording: Recording, options: Options) -> list[TurnDecisions]:
    gate = Gate(options.verifiers)
    gate.offer(recording.tools)
    # Few logs say which tools were offered, so those that the run ever calls count too.
    gate.offer(entry.name for entry in recording.entries if isinstance(entry, RecordedCall))
    return [_decide_turn(turn, gate, options) for turn in split_turns(recording, options.verifiers)]


def _decide_turn(
    turn: Sequence[RecordedPrompt | RecordedStep], gate: Gate, options: Options
) -> TurnDecisions:
    router, posture = TierRouter(options.start, options.threshold), _fast_posture()
    gate.begin_turn()
    decided = TurnDecisions()
    for step in turn:
        if isinstance(step, RecordedPrompt):
            if step.text:
                gate.hear(step.text)
            continue
        if step.follows_compaction:
            router.compacted()
        decided.tiers.append(router.choose(step.number).tier)
        text = "\n\n".join(map(answer_in, step.texts))
        decided.removed += _removed_from(text, gate)
        for call, finished in step.calls:
            for policy in (router, posture, gate):
                policy.witness(finished)
            decided.calls.append(
                RoutedCall(call, finished, read_call(finished), router.choose(step.number + 1))
            )
        if step.calls:
            posture.stepped(step.number)
        elif posture.should_nudge(text):
            posture.nudged()
        if trigger := posture.due:
            posture.escalated()
            decided.escalation = Escalation(step.number, trigger)
    decided.completion = gate.decide("answered")
    return decided


def _removed_from(text: str, gate: Gate) -> list[str]:
    claims = gate.filter()
    claims.feed(text)
    claims.finish()
    return claims.removed


def _fast_posture() -> Posture:
    agent, fast = AgentSettings(model="any"), BUILT_IN_PROFILES["fast"]
    return Posture(
        Stance(agent.max_steps, agent.effort, agent.completion_gate),
        Stance(fast.max_steps or agent.max_steps, fast.effort, bool(fast.completion_gate)),
        Triggers(**asdict(fast.escalate_on)),
    )
