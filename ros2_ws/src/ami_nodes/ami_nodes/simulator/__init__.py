"""The simulated cell on the topics of a real one, and the ways to watch it."""
