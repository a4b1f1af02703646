# A gamepad, as the joy package's game_controller_node lays it out: ros2 run joy game_controller_node
format_version: 1
topic: /joy
speed: 0.12
turn_rate: 0.4
motion:
  x: {axis: 1}  # Left stick.
  y: {axis: 0}
  z: {axis: 3}  # Right stick.
  yaw: {axis: 2}
  pitch: {buttons: [11, 12]}  # D-pad.
  roll: {buttons: [14, 13]}
buttons:
  deadman: 9  # Left shoulder.
  gripper: 10  # Right shoulder.
  start: 0  # A
  discard: 1  # B
  save: 2  # X
  fail: 3  # Y
  home: 6  # Start
