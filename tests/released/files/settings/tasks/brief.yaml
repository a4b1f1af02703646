format_version: 1
name: brief
cameras: [wrist]
scene: unplug_charger
time_limit: 1.0
bundle: ../../bundle
home: [0.0, -1.54, 1.70, -1.74, -1.57, 0.0]
