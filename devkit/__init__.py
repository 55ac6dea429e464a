"""What the tests and the benchmarks share. It imports neither, and nothing of it is installed."""
