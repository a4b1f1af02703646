"""New scenes, made from the recordings alone. Pictures are (B, history, channels, H, W) in 0..1."""
