"""The standard ROS 2 message types, without ROS. They are the same on Humble, Jazzy and Kilted."""

from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from ami_core.common import stamps


@cache
def typestore() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


def new_message(kind: str, /, **fields: Any) -> Any:
    """A message of a type such as "std_msgs/Bool". Every field must be given."""
    return typestore().types[kind.replace("/", "/msg/")](**fields)


def new_header(stamp: float, frame: str = "") -> Any:
    time = new_message("builtin_interfaces/Time", **stamps.split(stamp))
    return new_message("std_msgs/Header", stamp=time, frame_id=frame)


def serialise(message: Any) -> tuple[str, bytes]:
    """The full name of a message's type, and its CDR bytes."""
    return message.__msgtype__, bytes(typestore().serialize_cdr(message, message.__msgtype__))
