format_version: 1
topic: /controller/joy
pose_topic: /controller/pose
buttons: {deadman: 0, gripper: 1}
