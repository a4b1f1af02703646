"""Simulated cameras, and the off-screen renderer behind them."""
