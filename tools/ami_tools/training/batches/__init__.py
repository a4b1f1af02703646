"""Batches for training a policy: of cached samples, or of the latents that frozen encoders make of them."""
