"""The way in for an end user's token. What it may not do is refused here, whichever protocol it speaks."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from actors.conversation import ToolSchema
from actors.session.core.mail import ApprovalAnswer, CallResult, CallResults, Message
from gateway.ingress import Ingress
from gateway.submission import Submission
from gateway.tenants.tokens import EndUser
from persistence.address import Address
from persistence.catalog import OWNER

Said = TypeVar("Said", Submission, Message)


class NotForThisToken(Exception):
    pass


class UserIngress(Ingress):
    def __init__(self, shared: Ingress, user: EndUser) -> None:
        vars(self).update(vars(shared))
        self._user = user
        self._only_for_owner = user.sender

    def agents(self, tenant: str) -> tuple[str, ...]:
        allowed = self._user.agents
        return tuple(name for name in super().agents(tenant) if allowed is None or name in allowed)

    def require_agent(self, tenant: str, name: str) -> None:
        if name in super().agents(tenant) and name not in self.agents(tenant):
            raise NotForThisToken(f"agent: this token may not use {name!r}")
        super().require_agent(tenant, name)

    def require_declarable(self, tenant: str, agent: str, tools: Sequence[ToolSchema]) -> None:
        if tools:
            self._require_tools()
        super().require_declarable(tenant, agent, tools)

    async def post(self, address: Address, submission: Submission) -> int:
        if submission.metadata:
            raise NotForThisToken("metadata: a token cannot set it")
        if submission.prelude:
            raise NotForThisToken("a token cannot bring a history of its own")
        return await super().post(address, self._as_users(submission))

    def require_approver(self) -> None:
        if not self._user.approve:
            raise NotForThisToken("this token cannot answer approvals: it was made without `approve`")

    async def answer(self, address: Address, answer: ApprovalAnswer, answer_id: str | None = None) -> bool:
        await self._require_agent_of(address)
        return await super().answer(address, answer, answer_id)

    async def post_results(
        self,
        address: Address,
        results: CallResults,
        mail_id: str,
        images: Mapping[str, bytes],
        records: Mapping[str, bytes],
    ) -> int:
        self._require_tools()
        await self._require_agent_of(address)
        then = results.then and self._as_users(results.then)
        return await super().post_results(address, replace(results, then=then), mail_id, images, records)

    async def answer_call(self, address: Address, result: CallResult) -> bool:
        self._require_tools()
        await self._require_agent_of(address)
        return await super().answer_call(address, result)

    async def configure(
        self, address: Address, agent: str | None, changes: Mapping[str, Any], labels: Mapping[str, str] = {}
    ) -> None:
        for name in ("instructions", "metadata", OWNER):
            if name in changes or name in labels:
                raise NotForThisToken(f"{name}: a token cannot set it")
        if "tools" in changes:
            self._require_tools()
        await super().configure(address, agent, changes, {**labels, OWNER: self._user.sender})

    def _as_users(self, said: Said) -> Said:
        return replace(said, sender=self._user.sender, is_repeat=False, agents=self._user.agents)

    async def _require_agent_of(self, address: Address) -> None:
        """A result or an approval sets that agent to work, as a message does."""
        if self._user.agents is not None:
            self.require_agent(address.tenant, (await self._store.head(address)).agent)

    def _require_tools(self) -> None:
        if not self._user.tools:
            raise NotForThisToken("this token cannot declare or run tools: it was made without `tools`")
