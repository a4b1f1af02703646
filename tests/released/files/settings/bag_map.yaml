gripper_command: /gripper/commands
