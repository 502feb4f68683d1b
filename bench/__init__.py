"""Benchmarks that measure redraft and a baseline in the same run. See docs/performance.md."""
