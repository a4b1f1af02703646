"""A graph's DDS settings: how far it reaches, its domain, and room for large pictures."""

import math
import os
import socket
from collections.abc import Sequence

from ami_core.errors import AmiError
from ami_core.robot import Robot
from ami_core.share import share
from ami_core.spaces import Spaces
from ami_nodes.discovery import discovery_environment

SIMULATION_DOMAINS = range(70, 100)
LARGEST_DEFAULT_PICTURE = 224 * 224
"""In pixels. Fast DDS's default shared-memory segment loses most pictures that are much larger."""

_claims: list[socket.socket] = []


def environment_for(
    robot: Robot, policies: Sequence[Spaces], domain: int | None, records: bool = False
) -> dict[str, str]:
    environment = discovery_environment(robot.discovery, robot.simulated)
    if domain is None and robot.simulated:
        domain = claim_domain()
    if domain is not None:
        environment["ROS_DOMAIN_ID"] = str(domain)
    sizes = [
        math.prod(camera.frame_size()) * (1 + camera.measures_depth)
        for camera in robot.cameras.values()
        if camera.topic or records
    ]
    for spaces in policies:
        frames = spaces.image_history * (2 if spaces.depth else 1)  # Depth takes four bytes a pixel.
        sizes += [view.lens.width * view.lens.height * frames for view in spaces.cameras.values()]
    profiles = {"FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"}
    if max(sizes, default=0) > LARGEST_DEFAULT_PICTURE and not profiles & os.environ.keys():
        prefix = "FASTRTPS" if os.environ.get("ROS_DISTRO") in ("humble", "jazzy") else "FASTDDS"
        environment[f"{prefix}_DEFAULT_PROFILES_FILE"] = str(share() / "config" / "dds" / f"{robot.discovery}.xml")
    return environment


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
    """For a process that outlives its graphs."""
    while _claims:
        _claims.pop().close()
