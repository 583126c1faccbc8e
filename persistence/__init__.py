"""Durable state: the store protocol and its back ends."""
