"""Chats and webhooks: messages in, deliveries out."""
