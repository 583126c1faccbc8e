"""What a request of any served protocol comes to."""

from msgspec import Struct

from actors.conversation import Content, Json
from actors.session.core.mail import CallerSetup
from gateway.protocols.conversation import Conversation
from gateway.submission import Submission


class ClientRequest(Struct, frozen=True, kw_only=True):
    agent: str
    conversation: Conversation
    setup: CallerSetup
    stream: bool = False
    adds_no_words: bool = False
    """What follows its last results, such as a reminder, is the client's own and not the user's."""
    schema: Json | None = None
    """What the answer must fit, from `read_schema`."""
    client_session: str = ""
    """The client's own name for its conversation, if it gives one."""
    shares_client_session: bool = False
    """Other conversations may have the same name, as when it is a user's."""
    previous_response: str | None = None
    """With this, `conversation` is only what is new."""

    @property
    def drives_turn(self) -> bool:
        """Such a client comes back, with results or a retry, also after a broken connection."""
        return bool(self.setup.tools or self.client_session or self.conversation.results)

    def submission(self, message_id: str, content: Content) -> Submission:
        return Submission(
            id=message_id,
            content=content,
            images=self.conversation.images,
            agent=self.agent,
            schema=self.schema,
        )
