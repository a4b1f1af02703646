"""What every command shares."""

import importlib.util
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ami_core.common.errors import AmiError

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, on standard output.")]
MapFile = Annotated[
    Path | None, typer.Option("--map", help="A YAML file that says what a foreign dataset's streams are.")
]
Changes = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change one setting.")]
Preset = Annotated[str | None, typer.Option(help="debug, cnn, gpu, state for no cameras, or by default cpu.")]
Level = Annotated[str, typer.Option(help="mild or hard.")]
Workers = Annotated[int, typer.Option(min=0, max=1024, help="Processes to use; 0 is one a core.")]
Provider = Annotated[str, typer.Option(help="tensorrt, cuda or cpu; auto takes the first of those that works.")]


def report(result: dict[str, Any], summary: str, as_json: bool) -> None:
    print(json.dumps(result, allow_nan=False) if as_json else summary)


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise AmiError(f"this command needs {', '.join(missing)}. In ami's checkout, run: pip install '.[{extra}]'")


def require_runtime() -> None:
    require_extra("cpu", "onnxruntime", "cv2")


def require_learning() -> None:
    require_runtime()
    require_extra("train", "torch", "accelerate", "onnxscript", "tensorboard", "transformers")


def require_ros() -> None:
    require_runtime()
    require_extra("demo", "rclpy")
