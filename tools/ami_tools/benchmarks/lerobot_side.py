"""LeRobot's side of `ami bench policy --peer`. Another Python runs this file, so it imports nothing of ami.

For each line that it reads, it computes one chunk from a camera's bytes and prints the seconds that took.
"""

import importlib
import json
import sys
import time
from contextlib import redirect_stdout
from importlib.metadata import version
from typing import Any

import torch


def build(size: int, history: int, state: int, action: int, **architecture: Any) -> Any:
    types = importlib.import_module("lerobot.configs.types")
    feature, kind = types.PolicyFeature, types.FeatureType
    config = importlib.import_module("lerobot.policies.diffusion.configuration_diffusion").DiffusionConfig(
        input_features={
            "observation.images.wrist": feature(kind.VISUAL, (3, size, size)),
            "observation.state": feature(kind.STATE, (state,)),
        },
        output_features={"action": feature(kind.ACTION, (action,))},
        n_obs_steps=history,
        n_action_steps=8,
        noise_scheduler_type="DDIM",
        pretrained_backbone_weights=None,
        device="cpu",
        **architecture,
    )
    return importlib.import_module("lerobot.policies.diffusion.modeling_diffusion").DiffusionPolicy(config).eval()


def main() -> None:
    shape = json.loads(sys.argv[1])
    torch.set_num_threads(shape.pop("threads"))
    with redirect_stdout(sys.stderr):
        policy = build(**shape)
    build_name = f"{torch.__version__} {'with' if torch.backends.mkl.is_available() else 'without'} MKL"
    parameters = sum(weight.numel() for weight in policy.parameters())
    print(json.dumps({"version": version("lerobot"), "torch": build_name, "parameters": parameters}), flush=True)
    frames = torch.randint(256, (1, shape["history"], shape["size"], shape["size"], 3), dtype=torch.uint8)
    state = torch.zeros(1, shape["history"], shape["state"])
    for _ in sys.stdin:
        wall, cpu = time.perf_counter(), time.process_time()
        with torch.inference_mode():
            images = frames.permute(0, 1, 4, 2, 3).float() / 255
            policy.predict_action_chunk({"observation.images.wrist": images, "observation.state": state}).numpy()
        print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]), flush=True)


if __name__ == "__main__":
    main()
