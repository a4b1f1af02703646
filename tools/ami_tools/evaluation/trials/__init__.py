"""Perturbation trials in simulation, and the report on any trials."""
