"""Benchmarks, against real Manager and agent processes. docs/benchmarks.md gives the method."""
