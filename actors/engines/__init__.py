"""Engines: what runs a turn. Each implements `actors.session.engine.Engine`."""
