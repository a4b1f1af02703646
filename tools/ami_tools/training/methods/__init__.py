"""AMI and its baselines, as stages of the one training loop."""
