"""Speed and memory measurements: ``python -m benchmarks``. docs/benchmarks.md holds the figures."""
