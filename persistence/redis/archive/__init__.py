"""Moves what a session no longer uses from Redis to the object store, and brings it back as needed.

Old entries of a log leave for good, and are read from where they are. An idle session is also *frozen*:
its records and receipts go too, and only its head stays. A write to it *thaws* it first.

An archive's objects never change. One script swaps its index for the next and trims the log, provided
that the session is as it was read. So it takes no lease, and whatever gets in first simply wins.
"""
