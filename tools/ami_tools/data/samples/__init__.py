"""From episodes to training samples, and the cache that keeps them on disk."""
