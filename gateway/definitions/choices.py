"""Tells an editor what a definition may name, so that it can offer that and nothing else."""

from collections.abc import Mapping

from msgspec import Struct

from gateway.config.ownership import Lineage
from gateway.config.schema import Limits
from gateway.config.spending import spending_limit
from gateway.definitions.grants import Grants


class Parent(Struct):
    """An agent, and the operator's models and tools that one which extends it may name."""

    name: str
    models: list[str]
    tools: list[str]


class Choices(Struct, kw_only=True):
    may_define: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    needs_prices: bool = False
    models: list[str] = []
    tools: list[str] = []
    agents: list[Parent] = []


def choices_of(grants: Grants, limits: Limits, lineages: Mapping[str, Lineage]) -> Choices:
    if not limits.may_define:
        return Choices()
    roots = {name: name for name in grants.agents} | {name: one.root for name, one in lineages.items()}
    given = {
        name: (sorted(grants.models(root)), sorted(grants.tools(root)))
        for name, root in [(None, None), *grants.agents.items()]
    }
    return Choices(
        may_define=limits.may_define,
        hosts=limits.hosts,
        needs_prices=spending_limit(limits) is not None,
        models=given[None][0],
        tools=given[None][1],
        agents=[Parent(name, *given[root]) for name, root in sorted(roots.items()) if root in given],
    )
