"""Serves a LeRobot checkpoint over openpi's websocket protocol, and writes the policy file by which ami runs it.

Run it in LeRobot's own environment, where it needs no part of ami:

    pip install msgpack 'websockets>=15' pyyaml
    python serve_lerobot.py outputs/train/act/checkpoints/last/pretrained_model --policy-file act.yaml
"""

import argparse
import json
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import torch
import yaml
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve

STATE = "observation.state"
AMI_COLUMNS = ["x", "y", "z", "r00", "r01", "r02", "r10", "r11", "r12", "gripper_width"]
"""Of a dataset that `ami data convert` wrote."""
MAX_REQUEST_BYTES, MAX_HORIZON = 256 << 20, 127


class Checkpoint:
    """A policy with its own pre- and post-processing. Each request holds its whole history, so nothing is kept."""

    def __init__(self, folder: Path, device: str) -> None:
        self.folder, self.config = folder, PreTrainedConfig.from_pretrained(folder)
        self.config.device, self.config.pretrained_backbone_weights = device, None
        self._policy = get_policy_class(self.config.type).from_pretrained(folder, config=self.config).eval()
        self._before, self._after = make_pre_post_processors(
            self.config, str(folder), preprocessor_overrides={"device_processor": {"device": device}}
        )
        self._one_at_a_time = threading.Lock()

    def infer(self, request: dict[str, Any]) -> np.ndarray:
        """(horizon, A) in the dataset's units."""
        batch: dict[str, Any] = {"task": request.get("prompt", "")}
        for key in self.config.input_features:
            tensor = torch.from_numpy(request[key].copy())[None]
            if self.config.observation_delta_indices == [0]:  # It takes a history, which ami omits if it is of one.
                tensor = tensor[None]
            batch[key] = tensor.movedim(-1, -3) / 255 if key in self.config.image_features else tensor
        with self._one_at_a_time, torch.inference_mode():
            chunk = self._policy.predict_action_chunk(self._before(batch))
            return torch.cat([self._after(action) for action in chunk.unbind(1)]).float().cpu().numpy()

    def policy_file(self, server: str, dataset: Path | None) -> dict[str, Any]:
        """A value that the checkpoint and its dataset do not tell is a question, which ami refuses until answered."""
        config, dataset = self.config, dataset or self._own_dataset()
        info = json.loads((dataset / "meta" / "info.json").read_bytes())
        cameras = {
            key.rpartition(".")[2]: {"key": key, "size": [feature.shape[2], feature.shape[1]]}
            for key, feature in config.image_features.items()
        }
        file = {"format_version": 1, "server": server, "rate": info["fps"]}
        file["horizon"] = min(getattr(config, "chunk_size", config.n_action_steps), MAX_HORIZON)
        file |= {"history": config.n_obs_steps, "cameras": cameras}
        if info["features"]["action"].get("names") == AMI_COLUMNS:
            origin = yaml.safe_load((dataset / "meta" / "ami.yaml").read_bytes())
            return file | {
                "state": {STATE: ["pose", "gripper"]},
                "actions": {"space": "pose", "relative_to": "nothing"},
                "units": {"rotation": "matrix_rows"},
                "trained_in_simulation": origin["rig"]["simulated"],
            }
        print(f"The action's columns are {info['features']['action'].get('names')}.", file=sys.stderr)
        return file | {
            "state": {STATE: ["joints or pose?", "gripper"]},
            "actions": {"space": "joints or pose?", "relative_to": "nothing, observation or previous?"},
            "units": {"angle": "radians or degrees?", "gripper": ["the value when closed?", "when open?"]},
        }

    def _own_dataset(self) -> Path:
        root = json.loads((self.folder / "train_config.json").read_bytes())["dataset"].get("root")
        if not root or not Path(root).is_dir():
            raise ValueError("the training dataset is not where train_config.json says. Give it with --dataset")
        return Path(root)

    def answer(self, connection: ServerConnection) -> None:
        """As openpi's server does, it reports an error as text, and then closes the connection."""
        with suppress(ConnectionClosed):
            connection.send(msgpack.packb({"policy": self.config.type}))
            for message in connection:
                try:
                    actions = self.infer(msgpack.unpackb(message, object_hook=_unpack_array))
                except Exception as error:  # Whatever it is, the client must hear of it.
                    traceback.print_exc()
                    connection.send(f"{type(error).__name__}: {error}")
                    return
                array = {b"__ndarray__": True, b"data": actions.tobytes(), b"dtype": actions.dtype.str}
                connection.send(msgpack.packb({"actions": array | {b"shape": actions.shape}}))


def _unpack_array(mapping: dict[Any, Any]) -> Any:
    if b"__ndarray__" not in mapping:
        return mapping
    return np.frombuffer(mapping[b"data"], mapping[b"dtype"]).reshape(mapping[b"shape"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", type=Path, help="a pretrained_model folder")
    parser.add_argument("--policy-file", type=Path, help="write ami's policy file here, unless it exists")
    parser.add_argument("--dataset", type=Path, help="the training dataset, if it has moved")
    parser.add_argument("--host", default="127.0.0.1", help="there is no authentication, so keep to a trusted network")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    if not (options.checkpoint / "model.safetensors").is_file():
        parser.error(f"{options.checkpoint} has no model.safetensors. Give a checkpoint's pretrained_model folder")
    try:
        checkpoint = Checkpoint(options.checkpoint, options.device)
        limits = {"compression": None, "max_size": MAX_REQUEST_BYTES, "origins": [None]}  # No web page may connect.
        with serve(checkpoint.answer, options.host, options.port, **limits) as server:
            address = f"ws://{options.host}:{server.socket.getsockname()[1]}"
            if options.policy_file and not options.policy_file.exists():
                text = yaml.safe_dump(checkpoint.policy_file(address, options.dataset), sort_keys=False)
                options.policy_file.write_text(text, encoding="utf-8")
            print(f"Serving {checkpoint.config.type} at {address}", flush=True)
            with suppress(KeyboardInterrupt):
                server.serve_forever()
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
