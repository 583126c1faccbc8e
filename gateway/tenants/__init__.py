"""Tenants: their keys, their limits, and their erasure."""
