"""Reads a recording as far as it is whole."""

import json
import struct
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader
from rosbags.serde import SerdeError
from zstandard import ZstdError

from ami_core import stamps, topics
from ami_core.errors import AmiError
from ami_core.files import validate
from ami_core.joint_states import pick
from ami_core.recording.facts import RECORD_NAME, Facts
from ami_core.recording.schemas import typestore
from ami_core.robot import Gripper

MAX_EPISODE_BYTES = 4 << 30
MAX_RECORD_BYTES = 256 << 20

Messages = dict[str, list[tuple[float, Any]]]


def joint_samples(
    messages: Messages, names: Sequence[str], topic: str = topics.JOINT_STATES
) -> list[tuple[float, Any]]:
    samples = [(stamps.seconds(m.header.stamp), pick(names, m.name, m.position)) for _, m in messages[topic]]
    return [(stamp, values) for stamp, values in samples if values is not None]


def width_samples(messages: Messages, gripper: Gripper, topic: str = topics.JOINT_STATES) -> list[tuple[float, Any]]:
    return [(stamp, gripper.to_width(value[0])) for stamp, value in joint_samples(messages, [gripper.joint], topic)]


def read_messages(path: Path) -> tuple[Facts, Messages]:
    """The facts, and each topic's messages with their times of receipt. A torn file is 'unfinished'."""
    if path.stat().st_size > MAX_EPISODE_BYTES:
        raise AmiError(f"{path} is over the limit of 4 GiB for one episode. Record shorter episodes.")
    facts, kinds, channels = None, {}, {}
    messages: Messages = defaultdict(list)
    with path.open("rb") as file:
        try:
            for record in StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records:
                if isinstance(record, records.Metadata) and record.name == RECORD_NAME:
                    facts = validate(Facts, json.loads(record.metadata["facts"]), str(path))
                elif isinstance(record, records.Schema):
                    kinds[record.id] = record.name
                elif isinstance(record, records.Channel):
                    channels[record.id] = (record.topic.lstrip("/"), kinds[record.schema_id])
                elif isinstance(record, records.Message) and facts is not None:
                    topic, kind = channels[record.channel_id]
                    messages[topic].append((record.log_time * 1e-9, typestore().deserialize_cdr(record.data, kind)))
        except (McapError, SerdeError, ZstdError, struct.error, ValueError, KeyError, OverflowError, MemoryError):
            pass  # What came before the tear stands. The outcome is written last, so it stays 'unfinished'.
    if facts is None:
        raise AmiError(f"{path} is not an ami recording, or its start is damaged. Copy it again, or remove it.")
    return facts, messages
