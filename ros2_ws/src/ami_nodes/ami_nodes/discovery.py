"""The environment that decides how far DDS looks for other nodes."""

import os


def discovery_environment(reach: str) -> dict[str, str]:
    """`reach` is localhost or subnet."""
    local = reach == "localhost"
    if os.environ.get("ROS_DISTRO") == "humble":
        environment = {"ROS_LOCALHOST_ONLY": str(int(local))}
    else:
        environment = {"ROS_AUTOMATIC_DISCOVERY_RANGE": reach.upper()}
    return environment | ({"ROS_STATIC_PEERS": "", "ROS_DISCOVERY_SERVER": ""} if local else {})
