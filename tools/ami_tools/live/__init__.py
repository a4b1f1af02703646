"""The tools that start nodes: `ami run` and `ami doctor`."""
