"""Chooses the Fast DDS profile, so that a node which was suspended hears again and large images arrive.

Fast DDS's default shared memory abandons the inbox of a reader that is silent for a second. Its messages are never
freed, and can so fragment the sender's memory that no image fits again. Messages therefore travel by UDP, or, where
they are too large for a socket's buffer, by shared memory with that health check off.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from ami_core.common.share import share

PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
IMPLICIT_PROFILES = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")
"""Fast DDS loads a file of this name from the working directory."""
CHOSEN = "AMI_DDS_PROFILE"
"""Repeats the profile's path where ami chose it, to tell that choice from the user's."""


def transport_environment(environment: Mapping[str, str], large_images: bool) -> dict[str, str]:
    """The variables to add to a process's environment. There are none if the user has set Fast DDS up."""
    if _is_users_own(environment):
        return {}
    if not large_images:
        name = "udp"
    elif environment.get("ROS_DISTRO") == "humble":
        name = "localhost" if environment.get("ROS_LOCALHOST_ONLY") == "1" else "subnet"
    else:
        name = "localhost" if environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST" else "subnet"
    prefix = "FASTRTPS" if environment.get("ROS_DISTRO") in ("humble", "jazzy") else "FASTDDS"
    return dict.fromkeys((f"{prefix}_DEFAULT_PROFILES_FILE", CHOSEN), str(share() / "config" / "dds" / f"{name}.xml"))


def choose_transport(takes_images: bool) -> None:
    """Set this process's profile. Its graph knows the images' sizes; a node on its own allows for large ones."""
    if not (takes_images and CHOSEN in os.environ):
        os.environ.update(transport_environment(os.environ, takes_images))


def _is_users_own(environment: Mapping[str, str]) -> bool:
    named = {environment.get(variable) for variable in PROFILE_VARIABLES} - {None, "", environment.get(CHOSEN)}
    implicit = any(Path(name).is_file() for name in IMPLICIT_PROFILES)
    return bool(named or implicit or environment.get("FASTDDS_BUILTIN_TRANSPORTS"))
