"""Turns voice notes and other recordings into text."""
