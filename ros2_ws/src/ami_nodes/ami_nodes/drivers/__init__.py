"""Subscriptions to the drivers of the arm, its sensors and the cameras."""
