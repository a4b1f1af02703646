"""Short-lived nodes that look at a live robot for `ami calibrate` and `ami doctor`."""
