# A leader arm, with a gamepad for the dead-man button and the episodes: ros2 run joy game_controller_node
# Its joints have the robot's own names, in radians. A foot pedal that publishes Joy leaves both hands free.
format_version: 1
topic: /joy
leader:
  topic: /leader/joint_states
  velocity: 1.0
buttons:
  deadman: 9  # Left shoulder.
  gripper: 10  # Right shoulder, for a leader without a trigger.
  start: 0  # A
  discard: 1  # B
  save: 2  # X
  fail: 3  # Y
  home: 6  # Start
