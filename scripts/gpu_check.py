"""`make gpu-check`: provider parity, the engine cache and the benchmarks, on this machine's NVIDIA GPU.

It uses only the standard library, so that a failed installation is reported too. If the Python that runs it has a GPU
runtime and ami's train and test extras, the steps run in that. Otherwise they run in .venv-gpu, which it makes.
"""

import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpu_report import Report

PROJECT = Path(__file__).resolve().parents[1]
REPORT = PROJECT / "runs" / "gpu-check.txt"
JETSON_RELEASE = Path("/etc/nv_tegra_release")
FIRST_CUDA_13_DRIVER = 580
PROVIDERS = ("cuda", "tensorrt")
IS_READY = (
    "import onnxruntime; assert 'CUDAExecutionProvider' in onnxruntime.get_available_providers();"
    "import ami_tools, pytest, torch"
)
LIST_VERSIONS = r"""
import importlib.metadata, re
relevant = "ami-robot|numpy|scipy|opencv|onnx|tensorrt|torch|transformers|nvidia|cuda|mujoco|rclpy"
found = {d.name for d in importlib.metadata.distributions() if re.match(relevant, d.name or "")}
print(*(f"{name}=={importlib.metadata.version(name)}" for name in sorted(found)), sep="\n")
"""


def answer(*command: object) -> str | None:
    """A command's output, or None if it is missing or fails."""
    try:
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def choose_stack(driver: str, python: tuple[int, int]) -> str:
    """The file in `requirements` to install. No ONNX Runtime for CUDA 13 runs on Python 3.10."""
    return "cuda13" if python >= (3, 11) and int(driver.split(".")[0]) >= FIRST_CUDA_13_DRIVER else "cuda12"


def describe_machine(cards: str | None) -> dict[str, str]:
    processor = [line for line in (answer("lscpu") or "").splitlines() if line.startswith("Model name")]
    return {
        "date": time.strftime("%Y-%m-%d"),
        "ami": answer("git", "-C", PROJECT, "describe", "--always", "--dirty") or "not a git checkout",
        "system": f"{platform.freedesktop_os_release()['PRETTY_NAME']}, {platform.machine()}",
        "processor": f"{''.join(processor[:1]).partition(':')[2].strip()}, {os.cpu_count()} cores",
        "driver, card, memory": cards or "unknown to nvidia-smi",
        "Jetson": JETSON_RELEASE.read_text().partition("\n")[0] if JETSON_RELEASE.exists() else "no",
        "Python": platform.python_version(),
        "ROS": os.environ.get("ROS_DISTRO", "wheels"),
    }


def run_steps(report: Report, stack: str, scratch: Path) -> None:
    if answer(sys.executable, "-c", IS_READY) is None:
        python = PROJECT / ".venv-gpu" / "bin" / "python"
        report.run("install", ["scripts/install_gpu.sh", stack])
    else:
        python = Path(sys.executable)
        report.run("install", ["scripts/install_packages.sh", "graphics"])
    report.run("versions", [python, "-c", LIST_VERSIONS], ["install"])
    report.run("tests", ["env", "AMI_GPU_CHECK=1", python, "-m", "pytest", "-q", "tests/gpu"], ["install"])

    def ami(name: str, need: str, *arguments: object) -> None:
        report.run(name, [python, "-m", "ami_tools", *arguments], [need])

    for provider in ("cpu", *PROVIDERS):
        for model in ("policy", "depth"):
            ami(f"shipped {model} on {provider}", "install", "bench", model, "--provider", provider)

    # Camera to trajectory in the live graph, with a full-size policy and full-size depth sharing the card.
    # DEPTH names another Depth Anything checkpoint, such as a folder on a machine that is offline.
    demos, teacher, student, bundle = (scratch / name for name in ("demos", "teacher", "student", "bundle"))
    depth = os.environ.get("DEPTH", "depth-anything/Depth-Anything-V2-Small-hf")
    recipe = ["--preset=gpu", "--method=dp", "--set=warm_steps=1000", "--set=branch_steps=200", "--set=cached_views=1"]
    ami("demonstrations", "install", "demos", "unplug_charger", "--episodes=40", "--out", demos)
    ami("train", "demonstrations", "train", demos, *recipe, "--depth", depth, "--out", teacher)
    ami("distil", "train", "distill", teacher, demos, "--set=distill_steps=300", "--out", student)
    ami("export", "distil", "export", student, "--out", bundle)
    ami("build the engines", "export", "export", bundle, "--warm")
    for provider in PROVIDERS:
        ami(f"full-size policy on {provider}", "export", "bench", "policy", bundle, "--provider", provider)
        ami(f"live graph on {provider}", "export", "bench", "live", bundle, "--provider", provider, "--episodes=5")


def main() -> int:
    cards = answer("nvidia-smi", "--query-gpu=driver_version,name,memory.total", "--format=csv,noheader")
    if not cards and not JETSON_RELEASE.exists():
        print("This machine has no NVIDIA GPU, so nothing was checked: CUDA and TensorRT remain untested here.")
        return 0
    stack = "jetson" if JETSON_RELEASE.exists() else choose_stack(str(cards), sys.version_info[:2])
    os.environ["PYTHON"] = sys.executable
    report = Report(REPORT, PROJECT, describe_machine(cards))
    try:
        with tempfile.TemporaryDirectory() as scratch:
            run_steps(report, stack, Path(scratch))
    except KeyboardInterrupt:
        return 130
    finally:
        print(f"\n{report.summary()}\n\nThe report is {REPORT.relative_to(PROJECT)}. Please read it and send it to us.")
    return 0 if all(map(report.passed, report.results)) else 1


if __name__ == "__main__":
    sys.exit(main())
