"""Offline work: datasets, learning, export, benchmarks and the command line."""
