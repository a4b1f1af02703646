"""Depth beside colour: from a sensor, or estimated from the image."""
