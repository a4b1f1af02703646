# Put the small cube on the large one, seen from a fixed camera.
format_version: 1
name: stack_cube
cameras: [front]
scene: stack_cube
time_limit: 20.0
