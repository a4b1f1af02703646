"""Opens a policy from either of its sources: a bundle's folder, or the file of a policy on a server."""

from pathlib import Path

from ami_core.policy.bundle import Bundle, is_policy_file
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.remote.policy import RemotePolicy
from ami_core.policy.remote.policy_file import RemoteBundle
from ami_core.robot import Robot

LoadedPolicy = OnnxPolicy | RemotePolicy


def open_bundle(path: Path, robot: Robot) -> Bundle:
    """A policy file says what its vectors mean, and the robot gives the joints and the gripper that they are for."""
    return RemoteBundle.read(path, robot) if is_policy_file(path) else Bundle.open(path)


def open_policy(bundle: Bundle, provider: str = "auto", threads: int = 0, live: bool = False) -> LoadedPolicy:
    """A `live` server may start later. Any other must answer now."""
    if not isinstance(bundle, RemoteBundle):
        return OnnxPolicy(bundle, provider, threads)
    policy = RemotePolicy(bundle, live)
    if not live:
        policy.connection.ask(None)
    return policy
