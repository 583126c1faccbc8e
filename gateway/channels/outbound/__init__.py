"""From a session to a chat or a webhook, through an outbox."""
