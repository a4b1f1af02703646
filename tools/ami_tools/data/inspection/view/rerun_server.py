"""Serves Rerun's web viewer on loopback, with its usage analytics off."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from ami_core.common.errors import AmiError

HOST = "127.0.0.1"
START_SECONDS = 30.0
MAX_BYTES = 2 << 30
"""Of all the files together. A browser gives the viewer 4 GiB, and it would drop the oldest data without a word."""


class Server(NamedTuple):
    address: str
    process: subprocess.Popen[bytes]


@contextmanager
def serving(folder: Path) -> Iterator[Server]:
    """Serve the folder's .rrd files until the block ends. One port has the viewer, and another its data."""
    recordings = sorted(folder.absolute().glob("*.rrd"))
    if sum(path.stat().st_size for path in recordings) > MAX_BYTES:
        raise AmiError("these episodes are over the browser's limit of 2 GiB. Choose fewer with --only or --episodes.")
    with socket.create_server((HOST, 0)) as first, socket.create_server((HOST, 0)) as second:
        viewer, relay = first.getsockname()[1], second.getsockname()[1]
    options = [f"--bind={HOST}", f"--web-viewer-port={viewer}", f"--port={relay}", "--server-memory-limit=4GiB"]
    command = [str(files("rerun_cli") / "rerun"), "--serve-web", *options, *map(str, recordings)]
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | _without_analytics(Path(scratch)) | {"RUST_LOG": "error"}
        with subprocess.Popen(command, env=environment, stdout=sys.__stderr__) as process:
            try:
                for port in (viewer, relay):
                    _wait_for(process, port)
                query = urlencode({"url": f"rerun+http://{HOST}:{relay}/relay", "hide_welcome_screen": 1})
                yield Server(f"http://{HOST}:{viewer}/?{query}", process)
            finally:
                process.kill()


def _without_analytics(folder: Path) -> dict[str, str]:
    """Give Rerun a configuration of its own, which it passes on to the browser. The user's is left as it is."""
    path = folder / "rerun" / "analytics.json"
    path.parent.mkdir()
    places = {"config_file_path": str(path), "data_dir_path": str(path.parent)}
    path.write_text(json.dumps({"analytics_enabled": False, "analytics_id": uuid.uuid4().hex, "metadata": {}} | places))
    return {"XDG_CONFIG_HOME": str(folder), "XDG_DATA_HOME": str(folder)}


def _wait_for(process: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.05)
    raise AmiError("Rerun's server did not start. Write its files with --rrd, and open them with 'rerun'.")
