# Push a box's lid shut, seen from a fixed camera.
format_version: 1
name: close_box
cameras: [front]
scene: close_box
time_limit: 20.0
