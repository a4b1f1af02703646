"""Demonstrations on disk, and the training samples made from them."""
