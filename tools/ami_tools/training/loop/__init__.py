"""The one training loop, which policies and depth models share. It knows nothing of either."""
