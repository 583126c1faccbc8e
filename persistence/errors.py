"""How a call to the store can fail."""


class StoreUnavailable(Exception):
    """The store cannot be reached or written. The message names the cause."""


class StoreMisconfigured(StoreUnavailable):
    """It cannot be opened as it is configured, however long one waits: a wrong password, or a bad URL."""


class StoreFull(StoreUnavailable):
    """There is no room for this write. Erasing still works."""


class ObjectsUnavailable(StoreUnavailable):
    """The call needs the object store, which has failed. Other calls may well get through."""


class ObjectLost(ObjectsUnavailable):
    """The object store works, but lacks an object that is named. Waiting will not help."""


class IncompatibleStore(Exception):
    """What is stored is not ours, or has a newer format."""


class StoreInUse(IncompatibleStore):
    """The store needs a migration, which cannot begin while an older release is using it."""


class Refusal(Exception):
    """The store understood a call, and changed nothing."""


class UnknownActor(Refusal):
    pass


class ActorExists(Refusal):
    pass


class ActorBusy(Refusal):
    pass


class MailboxFull(Refusal):
    pass


class RateLimited(Refusal):
    def __init__(self, retry_after_s: float, *, of_account: bool = False) -> None:
        super().__init__(retry_after_s)
        self.of_account = of_account
        self.retry_after_s = retry_after_s


class LeaseLost(Refusal):
    pass


class Outdated(Refusal):
    """What the write was based on has changed. Read it again, and decide again."""


class Unreserved(Refusal):
    """The write names an object that may have been collected. See `persistence/ledger.py`."""


class ReminderSpent(Refusal):
    """No node would learn of the work that this write leaves. See `redis/agenda.py`."""

    def __init__(self, last: int) -> None:
        super().__init__(last)
        self.last = last


class Archived(Refusal):
    """What the call needs of this actor is in its archive. See `redis/archive`."""

    def __init__(self, actor: bytes, index: bytes, incarnation: int, last_seq: int) -> None:
        super().__init__(actor)
        self.actor = actor.decode()
        self.index = index
        self.incarnation = incarnation
        self.last_seq = last_seq


class OtherAgent(Refusal):
    """The actor belongs to `agent`, which is not the one that the post named."""

    def __init__(self, agent: str) -> None:
        super().__init__(agent)
        self.agent = agent
