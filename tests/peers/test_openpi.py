"""Against openpi's own server. AMI_OPENPI names a checkout of it, of which only the serving code is imported."""

import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import yaml

from ami_core.common.errors import AmiError
from ami_core.policy.predictor import load_policy
from policy_server import JOINTS

SERVER = """
import sys
import numpy as np
from openpi.serving.websocket_policy_server import WebsocketPolicyServer

class Policy:
    def infer(self, observation):
        assert observation["image"].shape == (32, 32, 3) and observation["prompt"] == "go"
        if observation["state"][0] > 1:
            raise ValueError("too far")
        return {"actions": np.tile(observation["state"], (12, 1)), "value": np.float32(1)}

WebsocketPolicyServer(Policy(), "127.0.0.1", int(sys.argv[1]), {"pose": np.zeros(3)}).serve_forever()
"""


def test_openpis_server_understands_and_is_understood(tmp_path):
    if not (checkout := os.environ.get("AMI_OPENPI")):
        pytest.skip("AMI_OPENPI is not set")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (path := tmp_path / "pi.yaml").write_text(
        yaml.safe_dump(JOINTS | {"server": f"ws://127.0.0.1:{port}", "prompt": "go"})
    )
    environment = os.environ | {"PYTHONPATH": f"{checkout}/src:{checkout}/packages/openpi-client/src"}
    with subprocess.Popen([sys.executable, "-c", SERVER, str(port)], env=environment) as server:
        try:
            for _ in range(100):
                with socket.socket() as knock:
                    if knock.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            policy, images = load_policy(path, robot="sim"), {"wrist": np.ones((64, 64, 3), np.uint8)}
            chunk = policy.predict(images, {"joints": np.full(6, 0.25), "gripper_width": 0.02})
            np.testing.assert_allclose(chunk.joints, 0.5)
            np.testing.assert_allclose(chunk.widths, 0.02, atol=1e-7)
            with pytest.raises(AmiError, match="ValueError: too far"):
                policy.predict(images, {"joints": np.full(6, 2.0), "gripper_width": 0.02})
        finally:
            server.kill()
