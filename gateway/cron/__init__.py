"""Scheduled agents."""
