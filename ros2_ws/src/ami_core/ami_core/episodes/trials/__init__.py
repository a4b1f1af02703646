"""Perturbation trials: what was planned and what happened, in simulation and on a robot alike."""
