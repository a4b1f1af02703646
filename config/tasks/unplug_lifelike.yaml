# Pull a charger out of a five-socket power strip and hold it, leaving the second plug where it is.
# The scene has textures and shadows, and its cameras have noise: see docs/lifelike.md.
format_version: 1
name: unplug_lifelike
cameras: [wrist]
scene: unplug_lifelike
time_limit: 20.0
bundle: package://ami_bringup/models/unplug_lifelike
