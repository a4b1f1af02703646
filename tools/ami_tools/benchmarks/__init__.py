"""Benchmarks of the live graph."""
