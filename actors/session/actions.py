"""Lists in `turn.ended` what a turn did. It reads the log, so no ending and no takeover can lose a call."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from actors.call_profile import CallProfile
from actors.effects import effect_of, only_looks
from actors.session.core import events
from actors.session.core.policy_records import Action


def actions_in(record: Iterable[events.Event], declared: Mapping[str, str]) -> Iterator[Action]:
    """In the order of their results. A call that was neither begun nor put to a person has tried nothing."""
    begun: dict[str, tuple[str, CallProfile]] = {}
    for event in record:
        match event:
            case events.ToolStarted() | events.ApprovalRequested(child=None):
                begun[event.call] = event.name, event.fact
            case events.ToolFinished() if event.call in begun:
                name, fact = begun.pop(event.call)
                if name in declared or event.changed or _may_change(name, fact):
                    effect = effect_of(name, declared) if fact.kind == "other" else declared.get(name)
                    yield Action(call=event.call, name=name, effect=effect, status=event.status)


def with_actions(
    committed: Sequence[events.Event], new: Sequence[events.Event], declared: Mapping[str, str]
) -> list[events.Event]:
    """`new` ends the turn whose earlier events are `committed`."""
    end = next(index for index, event in enumerate(new) if isinstance(event, events.TurnEnded))
    actions = tuple(actions_in((*committed, *new[:end]), declared))
    return [*new[:end], replace(new[end], actions=actions), *new[end + 1 :]]


def _may_change(name: str, fact: CallProfile) -> bool:
    return fact.changes_files or not (fact.read_only or fact.kind == "verify" or only_looks(name))
