"""From a chat to a session's mailbox."""
