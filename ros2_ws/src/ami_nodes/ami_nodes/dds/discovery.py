"""The environment variables that decide how far DDS looks for other nodes."""

import os


def is_humble() -> bool:
    return os.environ.get("ROS_DISTRO") == "humble"


def discovery_environment(reach: str, simulated: bool = True) -> dict[str, str]:
    """`reach` is localhost or subnet.

    On Humble, nodes that differ in ROS_LOCALHOST_ONLY cannot see each other. A real robot's driver was started with the
    user's value, so that value is kept.
    """
    local = reach == "localhost"
    if not is_humble():
        environment = {"ROS_AUTOMATIC_DISCOVERY_RANGE": reach.upper()}
    elif simulated:
        environment = {"ROS_LOCALHOST_ONLY": str(int(local))}
    else:
        environment = {"ROS_LOCALHOST_ONLY": os.environ.get("ROS_LOCALHOST_ONLY") or "0"}
    return environment | ({"ROS_STATIC_PEERS": "", "ROS_DISCOVERY_SERVER": ""} if local else {})


def stay_local_by_default() -> None:
    """Keep this process's discovery on loopback, unless its environment says how far it reaches."""
    if not {"ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY"} & os.environ.keys():
        os.environ.update(discovery_environment("localhost"))
