"""Builds an agent's policies from the configuration."""

from collections.abc import Callable, Sequence
from typing import get_args

from msgspec.structs import asdict

from actors.engines.common.agent import Checker, Plugin, Policies, Routing
from actors.models.model import Model
from actors.policies.intercept import boundaries_of
from actors.policies.posture import Stance, Triggers
from actors.session.core.policy_records import Boundary
from actors.tools.sandbox import Launcher
from actors.tools.user_code import UserCode
from gateway.config.build.imports import import_function
from gateway.config.convert import ConfigError
from gateway.config.policies import Profile
from gateway.config.schema import Config


def build_policies(
    config: Config, name: str, launcher: Launcher, chain: Callable[[str], Sequence[Model]]
) -> Policies | None:
    """None for an agent that has no policy, so that no policy's code runs for it."""
    agent = config.agents[name]
    judges = agent.completion_gate or agent.completion_checker
    if not any((agent.hooks, agent.scorers, judges, agent.routing, agent.profile, agent.self_correct)):
        return None
    profile = config.all_profiles[agent.profile] if agent.profile else Profile()
    gate = agent.completion_gate if profile.completion_gate is None else profile.completion_gate
    tiers, checker = agent.routing, agent.completion_checker
    checks = bool(checker) and profile.completion_gate is not False
    return Policies(
        hooks=_hooks(config, name),
        scorers=[_plugin(config, f"agents.{name}.scorers", reference)[0] for reference in agent.scorers],
        hook_timeout_s=agent.hook_timeout,
        own_stance=Stance(agent.max_steps, agent.effort, agent.completion_gate, bool(checker)),
        stance=Stance(profile.max_steps or agent.max_steps, profile.effort or agent.effort, gate, checks),
        triggers=Triggers(**asdict(profile.escalate_on)),
        routing=Routing(
            {"capable": chain(tiers.capable), "efficient": chain(tiers.efficient)},
            tiers.start,
            tiers.threshold,
        )
        if tiers
        else None,
        checker=Checker(chain(checker), agent.checker_timeout) if checker else None,
        self_correct=agent.self_correct,
        launcher=launcher,
        verifiers=agent.verify,
    )


def _hooks(config: Config, name: str) -> dict[Boundary, list[Plugin]]:
    hooks: dict[Boundary, list[Plugin]] = {boundary: [] for boundary in get_args(Boundary)}
    for reference in config.agents[name].hooks:
        plugin, boundaries = _plugin(config, key := f"agents.{name}.hooks", reference)
        if not boundaries:
            raise ConfigError(
                f"{key}: {reference} needs one of @on_request, @on_response, @on_tool_call, @on_tool_result"
            )
        for boundary in boundaries:
            hooks[boundary].append(plugin)
    return hooks


def _plugin(config: Config, key: str, reference: str) -> tuple[Plugin, tuple[Boundary, ...]]:
    function = import_function(key, reference, config.folder)
    return Plugin(reference.partition(":")[2], UserCode(function)), boundaries_of(function)
