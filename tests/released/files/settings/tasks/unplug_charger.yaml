# Pull a charger out of a clamped power strip, and hold it.
format_version: 1
name: unplug_charger
cameras: [wrist]
scene: unplug_charger
time_limit: 20.0
bundle: package://ami_bringup/models/unplug_charger
