"""The benchmarks. docs/performance.md gives their commands, method and figures."""
