"""The benchmarks that need torch."""
