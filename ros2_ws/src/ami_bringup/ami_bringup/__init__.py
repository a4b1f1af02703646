"""Each node graph, described once, and the files that ship with it."""
