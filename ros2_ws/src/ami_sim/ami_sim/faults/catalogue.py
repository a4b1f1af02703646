"""The faults that `ami bench faults` injects, and how soon after each the arm must be at rest, in seconds."""

FAULTS = {
    "camera_killed": 1.0,
    "policy_killed": 1.0,
    "executor_killed": 0.6,
    "camera_paused": 1.0,
    "policy_paused": 1.0,
    "executor_paused": 0.6,
    "black_frames": 1.0,
    "frozen_frames": 1.0,
    "late_frames": 1.0,
    "nan_chunks": 1.0,
    "wild_chunks": 1.0,
    "lost_joint_states": 1.0,
    "clock_jump": 0.6,
    "clock_back_in_flight": 0.6,
    "second_executor": 1.0,
    "foreign_publisher": 1.0,
    "second_chunk_source": 1.0,
    "estop": 0.6,
    "jammed_charger": 1.0,
    "server_killed": 1.0,
    "server_paused": 1.0,
}
OF_SERVER = ("server_killed", "server_paused")
"""In these the policy is on a server, whose every reply is late."""
BAD_CHUNKS = ("nan_chunks", "wild_chunks")
RIVALS = {"second_executor": "/second_executor", "foreign_publisher": "/simulator", "second_chunk_source": "/simulator"}
"""The node that the executor must name."""


def ends_graph(fault: str) -> bool:
    """Whether a user would have to launch again after it."""
    return fault.endswith("_killed") or fault == "second_executor"
