"""The faults that `ami bench faults` injects, and how soon after each the arm must be at rest."""

FAULTS = {
    "camera_killed": 1.0,
    "policy_killed": 1.0,
    "executor_killed": 0.6,
    "policy_paused": 1.0,
    "black_frames": 1.0,
    "frozen_frames": 1.0,
    "late_frames": 1.0,
    "nan_chunks": 1.0,
    "wild_chunks": 1.0,
    "lost_joint_states": 1.0,
    "clock_jump": 1.0,
    "estop": 0.6,
    "jammed_charger": 1.0,
}
