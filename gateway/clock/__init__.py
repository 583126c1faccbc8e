"""Tells the model the date and the time, and a scheduled run what came before it."""
