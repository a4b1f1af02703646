"""Reads a recording, including a truncated one up to where it breaks off."""

import json
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags.serde import SerdeError
from zstandard import ZstdError

from ami_core.common.errors import AmiError
from ami_core.common.placeholders import require_content
from ami_core.common.settings_files import validate
from ami_core.recording.labels import labelled
from ami_core.recording.metadata import RECORD_NAME, EpisodeMetadata
from ami_core.recording.schemas import typestore

MAX_EPISODE_BYTES = 4 << 30
MAX_RECORD_BYTES = 256 << 20
TORN = (McapError, ZstdError, struct.error, ValueError, KeyError, OverflowError, MemoryError, RuntimeError)
"""What reading an MCAP file raises where it is cut off or damaged."""

Messages = dict[str, list[tuple[float, Any]]]


def mcap_records(file: IO[bytes], name: object) -> Iterator[records.McapRecord]:
    """The records in the order in which they were written. It needs no index, and raises `TORN` at damage."""
    reader = StreamReader(file, emit_chunks=True, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES)
    for record in reader.records:
        if not isinstance(record, records.Chunk):
            yield record
        elif record.uncompressed_size > MAX_RECORD_BYTES:
            raise AmiError(f"a chunk of {name} unpacks past the limit of 256 MiB. Record with smaller chunks.")
        else:
            yield from breakup_chunk(record, validate_crc=True)


def metadata_in(record: records.Metadata, path: Path) -> EpisodeMetadata:
    """Parse a record named `RECORD_NAME`. Its outcome is the recorded one, whatever a label says."""
    return validate(EpisodeMetadata, json.loads(record.metadata["facts"]), str(path))


def read_messages(path: Path) -> tuple[EpisodeMetadata, Messages]:
    """The metadata, and each topic's messages with their times of receipt. A truncated file is 'unfinished'.

    If the recording has a label, the metadata has the label's outcome.
    """
    require_content(path)
    too_large = AmiError(f"{path} is over the limit of 4 GiB for one episode. Record shorter episodes.")
    if path.stat().st_size > MAX_EPISODE_BYTES:
        raise too_large
    metadata, kinds, channels, unpacked = None, {}, {}, 0
    messages: Messages = defaultdict(list)
    # The messages before any damage are kept. The outcome is written last, so it then stays 'unfinished'.
    with path.open("rb") as file, suppress(SerdeError, *TORN):
        for record in mcap_records(file, path):
            if isinstance(record, records.Metadata) and record.name == RECORD_NAME:
                metadata = metadata_in(record, path)
            elif isinstance(record, records.Schema):
                kinds[record.id] = record.name
            elif isinstance(record, records.Channel):
                channels[record.id] = (record.topic.lstrip("/"), kinds[record.schema_id])
            elif isinstance(record, records.Message) and metadata is not None:
                if (unpacked := unpacked + len(record.data)) > 2 * MAX_EPISODE_BYTES:
                    raise too_large
                topic, kind = channels[record.channel_id]
                messages[topic].append((record.log_time * 1e-9, typestore().deserialize_cdr(record.data, kind)))
    if metadata is None:
        raise AmiError(f"{path} is not an ami recording, or its start is damaged. Copy it again, or remove it.")
    return metadata.model_copy(update={"outcome": labelled(path, metadata.outcome)}), messages
