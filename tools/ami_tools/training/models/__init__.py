"""The networks of a policy: backbones, encoders and denoisers."""
