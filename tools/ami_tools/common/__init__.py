"""What the tools share: progress, worker processes, timing and saving plots."""
