"""Real nodes and a stand-in model on loopback, for the benchmarks and the chaos run."""
