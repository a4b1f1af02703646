"""Augmentations, made from the recordings alone. Images are (B, history, channels, H, W) in 0..1."""
