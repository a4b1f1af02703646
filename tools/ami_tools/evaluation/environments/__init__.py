"""Other people's benchmarks as `Environment`s. They have no arm of ours, and take chunks with no executor."""
