robot: robots/small.yaml
cameras: {wrist: /ami/camera/wrist/unmasked/compressed}
joint_states: [/joint_states]
tcp_pose: /ami/tcp_pose
calibration: {wrist: ../calibration/lens.yaml}
