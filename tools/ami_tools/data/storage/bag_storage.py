"""Reads the storage files of a rosbag2 recording, up to the point where one is damaged.

A killed recorder leaves no metadata.yaml and no index, and a reindex may leave a wrong one. So metadata.yaml is used
only to tell which files belong together. Messages are yielded in the order in which they were written, since sorting
them by time would hide a clock step.
"""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import zstandard
from mcap import records
from mcap.reader import SeekingReader

from ami_core.common.errors import AmiError
from ami_core.common.placeholders import require_content
from ami_core.common.settings_files import read_mapping
from ami_core.recording.reader import MAX_RECORD_BYTES, TORN, mcap_records
from ami_core.sensors.sources.playback import natural_order

METADATA = "metadata.yaml"
SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
MAX_SPLIT_SECONDS = 1.0
"""The next part of a split bag begins within this of the last one's end."""

_DAMAGE = (sqlite3.DatabaseError, *TORN)

Wanted = Callable[[str, str], bool]
"""A filter on a topic's name and message type."""


class BagMessage(NamedTuple):
    topic: str
    received: float
    data: bytes


@dataclass
class Bag:
    path: Path
    """The bag's folder or, if that holds other bags too, its first file."""
    parts: list[Path]
    """The storage files, in order. One that metadata.yaml lists may be missing from the disk."""
    has_metadata: bool = False
    types: dict[str, str] = field(default_factory=dict)
    """The message type of each topic. Like `damage`, it is complete once `messages` has been read to its end."""
    damage: dict[Path, AmiError] = field(default_factory=dict)

    def messages(self, wanted: Wanted) -> Iterator[BagMessage]:
        for part in self.parts:
            try:
                require_content(part)
                is_mcap = part.name.lower().removesuffix(".zstd").endswith(".mcap")
                for message in (_mcap_messages if is_mcap else _sqlite_messages)(part, wanted, self.types):
                    yield message._replace(data=_unpacked(message.data))
            except AmiError as error:
                self.damage[part] = error
            except _DAMAGE:
                self.damage[part] = AmiError(f"{part} is truncated or damaged. Copy it again, if you can.")


def is_storage(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def listed_parts(folder: Path) -> list[Path]:
    """The files that the folder's metadata.yaml lists, if that is a rosbag's and is readable."""
    with suppress(AmiError, KeyError, TypeError):
        names = read_mapping(folder / METADATA)["rosbag2_bagfile_information"]["relative_file_paths"]
        return list(dict.fromkeys(folder / PurePosixPath(name).name for name in names))
    return []


def bags_in(folder: Path, files: list[Path]) -> list[Bag]:
    """Group a folder's storage files into bags. Without metadata, a file continues a bag if their times join up."""
    files = [file for file in files if not (file.suffix == ".zstd" and file.with_suffix("") in files)]
    listed = [part.with_suffix("") if part.with_suffix("") in files else part for part in listed_parts(folder)]
    if files and not set(listed) & set(files):  # They were renamed.
        listed = []
    bags = [Bag(folder, listed, has_metadata=True)] if listed else []
    for file in sorted(set(files) - set(listed), key=lambda file: (natural_order(file), file)):
        if bag := next((bag for bag in (*bags[-1:], *bags[:1]) if _continues(bag.parts[-1], file)), None):
            name, number = _numbered(bag.parts[-1])
            between = range(number + 1, _numbered(file)[1])
            bag.parts += [*(folder / f"{name}_{i}{''.join(file.suffixes[-1:])}" for i in between), file]
        else:
            bags.append(Bag(file, [file]))
    if len(bags) == 1 and (len(bags[0].parts) > 1 or (folder / METADATA).exists()):
        bags[0].path = folder
    return bags


def _numbered(part: Path) -> tuple[str, int]:
    match = re.fullmatch(r"(.*)_(\d{1,6})\.(mcap|db3)(\.zstd)?", part.name)
    return (match[1], int(match[2])) if match else (part.name, -1)


def _continues(last: Path, part: Path) -> bool:
    (name, before), (same, number) = _numbered(last), _numbered(part)
    if name != same or not 0 <= before < number:
        return False
    with suppress(AmiError, OSError, *_DAMAGE):
        (began, ended), (resumed, _) = _span(last), _span(part)
        lost = (number - before - 1) * (name == part.parent.name)  # rosbag2 names the parts after their folder.
        longest_pause = MAX_SPLIT_SECONDS + 1.5 * lost * (ended - began)
        return -MAX_SPLIT_SECONDS < resumed - ended < longest_pause and resumed > began
    return name == part.parent.name  # Such as the empty last part of a killed recorder.


def _span(part: Path) -> tuple[float, float]:
    """When its first and last messages arrived."""
    if part.suffix == ".mcap":
        with suppress(OSError, *TORN), part.open("rb") as file:
            summary = SeekingReader(file, record_size_limit=MAX_RECORD_BYTES).get_summary()
            if summary and (counts := summary.statistics) and counts.message_count:
                return counts.message_start_time * 1e-9, counts.message_end_time * 1e-9
    times = [message.received for message in Bag(part, [part]).messages(lambda *_: True)]
    return min(times), max(times)


def _open(part: Path) -> IO[bytes]:
    return zstandard.open(part) if part.suffix == ".zstd" else part.open("rb")


def _mcap_messages(part: Path, wanted: Wanted, types: dict[str, str]) -> Iterator[BagMessage]:
    schemas: dict[int, str] = {}
    topics: dict[int, str] = {}
    with _open(part) as file:
        for record in mcap_records(file, part):
            if isinstance(record, records.Message):
                if record.channel_id in topics:
                    yield BagMessage(topics[record.channel_id], record.log_time * 1e-9, record.data)
            elif isinstance(record, records.Schema):
                schemas[record.id] = record.name
            elif isinstance(record, records.Channel):
                types[record.topic] = _type(schemas.get(record.schema_id, ""), record.message_encoding)
                if wanted(record.topic, types[record.topic]):
                    topics[record.id] = record.topic


def _sqlite_messages(part: Path, wanted: Wanted, types: dict[str, str]) -> Iterator[BagMessage]:
    with _database(part) as database:
        topics = {}
        for key, topic, name, encoding in database.execute("SELECT id, name, type, serialization_format FROM topics"):
            types[topic] = _type(name, encoding)
            if wanted(topic, types[topic]):
                topics[key] = topic
        query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({','.join('?' * len(topics))})"
        for key, nanoseconds, data in database.execute(f"{query} ORDER BY id", list(topics)):
            yield BagMessage(topics[key], nanoseconds * 1e-9, data)


@contextmanager
def _database(part: Path) -> Iterator[sqlite3.Connection]:
    """Open a bag's sqlite3 file without changing it. Decompression and write-ahead log recovery work on a copy."""
    log = part.with_name(f"{part.name}-wal")
    with tempfile.TemporaryDirectory() as scratch:
        address = f"{part.absolute().as_uri()}?immutable=1"
        if part.suffix == ".zstd" or log.is_file():
            copy = Path(scratch) / "bag"
            with _open(part) as old, copy.open("wb") as new:
                shutil.copyfileobj(old, new)
            if log.is_file():
                shutil.copyfile(log, f"{copy}-wal")
            address = copy.as_uri()
        with closing(sqlite3.connect(address, uri=True)) as database:
            yield database


def _type(name: str, encoding: str) -> str:
    return name if encoding == "cdr" else f"{name} as {encoding}"


def _unpacked(data: bytes) -> bytes:
    """With `--compression-mode message`, each message is a zstd frame. No CDR message begins like one."""
    if data[:4] != zstandard.FRAME_HEADER:
        return data
    return zstandard.ZstdDecompressor().stream_reader(data).read(MAX_RECORD_BYTES)
