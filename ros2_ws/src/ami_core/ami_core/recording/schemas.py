"""The standard ROS 2 message types, without ROS. They are the same on Humble, Jazzy and Kilted."""

from functools import cache

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore


@cache
def typestore() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)
