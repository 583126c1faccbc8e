"""Runs the turn policies over a recorded conversation, ours or another agent's."""
