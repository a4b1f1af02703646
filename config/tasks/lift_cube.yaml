# Pick up a cube with the SO-101. In simulation, use the robot so101_sim.
format_version: 1
name: lift_cube
cameras: [wrist]
scene: lift_cube
time_limit: 20.0
