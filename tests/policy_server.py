"""A stand-in for a policy's server, at openpi's wire protocol, on loopback."""

import threading
from contextlib import contextmanager, suppress

import msgpack
import numpy as np
import yaml
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

JOINTS = {
    "rate": 10,
    "horizon": 10,
    "cameras": {"wrist": {"key": "image", "size": [32, 32]}},
    "state": {"state": ["joints", "gripper"]},
    "actions": {"space": "joints", "relative_to": "observation"},
    "units": {"gripper": [1, 0]},
}


def pack(value):
    def array(each):
        return {b"__ndarray__": True, b"data": each.tobytes(), b"dtype": each.dtype.str, b"shape": each.shape}

    return msgpack.packb(value, default=array)


def unpack(data):
    def array(each):
        is_array = b"__ndarray__" in each
        return np.frombuffer(each[b"data"], each[b"dtype"]).reshape(each[b"shape"]) if is_array else each

    return msgpack.unpackb(data, object_hook=array)


def turning_the_wrist(_):
    """For `JOINTS`: 0.2 rad/s."""
    return {"actions": np.outer(np.arange(1, 11), [0, 0, 0, 0, 0, 0.02, 0])}


@contextmanager
def serving(answer, folder, **keys):
    """Yields a policy file for it. `answer` gives a reply, raw bytes or text, or None to hang up."""
    connections = []

    def handle(connection):
        connections.append(connection)
        with suppress(ConnectionClosed):
            connection.send(pack({}))
            for message in connection:
                if (reply := answer(unpack(message))) is None:
                    return
                connection.send(reply if isinstance(reply, bytes | str) else pack(reply))

    with serve(handle, "127.0.0.1", 0, max_size=None, close_timeout=0.1) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        (path := folder / "remote.yaml").write_text(yaml.safe_dump(JOINTS | {"server": address} | keys))
        yield path
        for connection in connections:
            connection.close()
