"""The server of `ami bench faults`: the shipped charger policy behind openpi's protocol, with every reply delayed.

It runs as a process of its own, so that it can be killed.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgpack
import numpy as np
import yaml
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.common.share import share
from ami_core.policy.predictor import Predictor, load_policy
from ami_core.policy.remote.connection import pack_array, unpack_array

DELAY = 0.3


@contextmanager
def serving(folder: Path) -> Iterator[Path]:
    """Start the server, and leave its process id in `folder` for the fault injector. Yields its policy file."""
    file = folder / "server.yaml"
    with subprocess.Popen([sys.executable, "-m", __name__, file], stdout=subprocess.PIPE) as server:
        try:
            if not (server.stdout and server.stdout.readline()):
                raise AmiError("the benchmark's policy server did not start. Its error is above.")
            (folder / "server.pid").write_text(str(server.pid))
            yield file
        finally:
            server.kill()


def _answer(policy: Predictor, connection: ServerConnection) -> None:
    with suppress(ConnectionClosed):
        connection.send(msgpack.packb({}))
        for message in connection:
            request = msgpack.unpackb(message, object_hook=unpack_array)
            state = request["state"].astype(float)
            measured = {"tcp_pose": poses.decode(state[:9]), "gripper_width": state[9]}
            chunk = policy.predict({"wrist": request["image"]}, measured)
            time.sleep(DELAY)
            actions = np.column_stack([poses.encode(chunk.poses), chunk.widths])[1:]
            connection.send(msgpack.packb({"actions": actions}, default=pack_array))


def _serve(file: Path) -> None:
    policy = load_policy(share() / "models" / "unplug_charger", provider="cpu", threads=1)
    spec, lens = policy.spec, policy.spec.cameras["wrist"].lens
    with serve(partial(_answer, policy), "127.0.0.1", 0, origins=[None]) as server, suppress(KeyboardInterrupt):
        described = {
            "server": f"ws://127.0.0.1:{server.socket.getsockname()[1]}",
            "rate": spec.rate,
            "horizon": spec.horizon - 1,
            "cameras": {"wrist": {"key": "image", "size": [lens.width, lens.height]}},
            "state": {"state": ["pose", "gripper"]},
            "actions": {"space": "pose", "relative_to": "nothing"},
            "units": {"rotation": "matrix_rows"},
        }
        file.write_text(yaml.safe_dump(described))
        print("serving", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
