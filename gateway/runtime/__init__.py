"""What runs actors on a node: claims, leases, the agent cache and the watchdogs."""
