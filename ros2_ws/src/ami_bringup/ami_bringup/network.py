"""A graph's DDS settings: how far it reaches, its domain, and room for large images."""

import math
import os
import socket
from collections.abc import Sequence

from ami_core.common.errors import AmiError
from ami_core.policy.spaces import Spaces
from ami_core.robot import Robot
from ami_core.sensors.calibration import frame_size
from ami_nodes.dds.discovery import discovery_environment
from ami_nodes.dds.transport import transport_environment

SIMULATION_DOMAINS = range(70, 100)
SOCKET_PIXELS = 224 * 224
"""As many as a UDP socket's default buffer holds, with room left for the joint states."""

_claims: list[socket.socket] = []


def environment_for(
    robot: Robot, policies: Sequence[Spaces], domain: int | None, records: bool = False
) -> dict[str, str]:
    environment = discovery_environment(robot.discovery, robot.simulated)
    if domain is None and robot.simulated:
        domain = claim_domain()
    if domain is not None:
        environment["ROS_DOMAIN_ID"] = str(domain)
    large = _largest_delivery(robot, policies, records) > SOCKET_PIXELS
    return environment | transport_environment(dict(os.environ) | environment, large)


def _largest_delivery(robot: Robot, policies: Sequence[Spaces], records: bool) -> int:
    """The most pixels that may reach one node at once. With no policy, or to record, one node takes every camera."""
    frames = [
        math.prod(frame_size(camera)) * (1 + camera.measures_depth)
        for camera in robot.cameras.values()
        if camera.topic or records
    ]
    sizes = [sum(frames)] if records or not policies else frames
    for spaces in policies:
        layers = spaces.image_history * (2 if spaces.depth else 1)  # Depth takes four bytes a pixel.
        sizes.append(sum(view.lens.width * view.lens.height * layers for view in spaces.cameras.values()))
    return max(sizes, default=0)


def claim_domain() -> int:
    """A domain that is neither the user's nor another simulation's. The claim ends with this process."""
    for domain in SIMULATION_DOMAINS:
        if str(domain) == os.environ.get("ROS_DOMAIN_ID", "").strip():
            continue
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0ami-domain-{domain}")
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        return domain
    raise AmiError(f"{len(SIMULATION_DOMAINS)} simulations are running already. Stop one, or set domain:=N.")


def release_domains() -> None:
    """Give up the claims early, in a process that outlives its graphs."""
    while _claims:
        _claims.pop().close()
