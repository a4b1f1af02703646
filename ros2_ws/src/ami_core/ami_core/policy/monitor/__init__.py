"""The scene monitor: detects images that are out of distribution, and says what has changed."""
