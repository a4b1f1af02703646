"""What the tools share: progress, worker processes and timing."""
