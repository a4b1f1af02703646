"""Tasks outside ami's own simulator: Meta-World, Push-T and users' Gymnasium environments.

They have no arm of ours, so they take a policy's chunks directly, with no executor.
"""
