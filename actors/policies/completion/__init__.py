"""The completion gate: what was asked, what was done, and which claims may be shown."""
