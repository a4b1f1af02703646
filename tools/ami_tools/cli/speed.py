"""The commands of `ami bench` that time the path from an image to the arm."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ami_core.common.errors import AmiError
from ami_tools.cli.common import AsJson, Provider, Workers, report, require_learning, require_ros, require_runtime

Threads = Annotated[int, Option(min=1, max=256, help="CPU threads for each side.")]
Runs = Annotated[int, Option(min=1, help="Timed runs of each side.")]

Task = Annotated[str, Option(help="A shipped task's name, or a task file.")]
OwnBundle = Annotated[Path | None, Argument(help="The bundle. By default, the task's own.")]


def policy(
    bundle: Annotated[Path | None, Argument(help="By default, the shipped unplug_charger bundle.")] = None,
    provider: Provider = "auto",
    threads: Threads = 1,
    runs: Annotated[int | None, Option(min=1, help="Timed runs of each side: 500, or 30 with --peer.")] = None,
    peer: Annotated[
        Path | None, Option(metavar="PYTHON", help="Compare with the LeRobot that this Python has.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Time a bundle's ONNX graph beside the same policy in eager torch, or a full-size policy beside LeRobot's.

    Example: ami bench policy --provider cpu
    """
    require_learning()
    if peer:
        if bundle:
            raise AmiError("--peer builds one architecture on both sides, and takes no bundle. Leave it out.")
        return _beside_peer(peer, provider, threads, runs or 30, as_json)
    from ami_core.common.share import share
    from ami_core.policy.bundle import Bundle
    from ami_tools.benchmarks.eager import bench_policy

    result = bench_policy(Bundle.open(bundle or share() / "models" / "unplug_charger"), provider, threads, runs or 500)
    summary = (
        "ONNX on {provider}: {onnx_ms[p50]:.2f} ms (p99 {onnx_ms[p99]:.2f})\n"
        "Eager torch on {torch_device}: {torch_ms[p50]:.2f} ms (p99 {torch_ms[p99]:.2f})\n"
        "Speed-up: {speedup:.2f}×, with {threads} thread(s) of {hardware}, in {peak_mb:.0f} MB. "
        "The graph is within {max_error:.1e} of torch's stored output.\n{placement}"
    )
    return report(result, summary.format(**result), as_json)


def _beside_peer(python: Path, provider: str, threads: int, runs: int, as_json: bool) -> None:
    from ami_tools.benchmarks.peer import bench_peer

    result = bench_peer(python, provider, threads, runs)
    line = "{name:30} {p50:7.1f} ms (p99 {p99:.1f}), {cpu:7.1f} ms of CPU, {parameters:,} parameters, {speedup:.1f}×"
    ending = "With {threads} thread(s) of {hardware}: LeRobot on the CPU (torch {peer_torch}), and ami on {provider}."
    report(result, "\n".join([*(line.format(**row) for row in result["rows"]), ending.format(**result)]), as_json)


def depth(
    model: Annotated[
        str | None, Argument(help="A Depth Anything checkpoint. By default, V2 Small's architecture, untrained.")
    ] = None,
    student: Annotated[Path | None, Option(help="A depth bundle. By default, the shipped student.")] = None,
    provider: Provider = "auto",
    threads: Threads = 1,
    runs: Runs = 100,
    as_json: AsJson = False,
) -> None:
    """Time a depth model in transformers, the same as an ONNX graph, and a student, all at one size.

    Example: ami bench depth --provider cpu
    """
    require_learning()
    from ami_core.common.share import share
    from ami_core.policy.depth_model import DepthBundle
    from ami_tools.benchmarks.eager import bench_depth

    opened = DepthBundle.open(student or share() / "models" / "depth_student")
    result = bench_depth(model, opened, provider, threads, runs)
    summary = (
        "transformers on {torch_device}: {torch_ms[p50]:.1f} ms (p99 {torch_ms[p99]:.1f})\n"
        "ONNX on {provider}: {onnx_ms[p50]:.1f} ms (p99 {onnx_ms[p99]:.1f}), {speedup:.2f}× as fast\n"
        "The student: {student_ms[p50]:.2f} ms (p99 {student_ms[p99]:.2f}), {student_speedup:.1f}× as fast\n"
        "At {size}×{size}, with {threads} thread(s) of {hardware}, in {peak_mb:.0f} MB. "
        "The export differs by {max_error:.1e}.\n{placement}"
    )
    report(result, summary.format(**result), as_json)


def executor(
    episodes: Annotated[int, Option(min=1, max=1000, help="Episodes of the scripted expert.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Time the executor's work on a chunk, and on a tick.

    Example: ami bench executor
    """
    require_runtime()
    from ami_tools.benchmarks.executor import bench_executor

    result = bench_executor(episodes)
    summary = (
        "Admitting a chunk: {submit_ms[p50]:.2f} ms (p99 {submit_ms[p99]:.2f})\n"
        "Planning and guarding a trajectory: {tick_ms[p50]:.2f} ms (p99 {tick_ms[p99]:.2f})\n"
        "On {hardware}, in {peak_mb:.0f} MB with the simulator."
    )
    report(result, summary.format(**result), as_json)


def live(
    bundle: OwnBundle = None,
    task: Task = "unplug_charger",
    provider: Provider = "auto",
    episodes: Annotated[int, Option(min=1, max=1000, help="How many episodes to run.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Time the live graph from a published frame to its published trajectory, beside the model's own time.

    Example: ami bench live --episodes 10
    """
    require_ros()
    from ami_tools.benchmarks.live import bench_live

    result = bench_live({"task": task, "bundle": str(bundle or ""), "provider": provider, "episodes": str(episodes)})
    summary = (
        "Frame to trajectory: {loop_ms[p50]:.1f} ms (p99 {loop_ms[p99]:.1f}), of {chunks} chunks\n"
        "The models alone, on {provider}: {model_ms[p50]:.1f} ms (p99 {model_ms[p99]:.1f})\n"
        "The policy node: ready in {ready_s:.2f} s, at most {policy_mb:.0f} MB, imports torch: {imports_torch}\n"
        "{successes} of {episodes} episodes succeeded, on {hardware}."
    )
    report(result, summary.format(**result), as_json)


def seams(
    bundle: OwnBundle = None,
    task: Task = "unplug_charger",
    delay: Annotated[float, Option(min=0.01, max=1, help="Seconds to add to each inference.")] = 0.2,
    factors: Annotated[str, Option(help="Factors, with commas. The episodes take them in turn.")] = "none",
    episodes: Annotated[int, Option(min=1, max=10_000, help="How many episodes to run.")] = 100,
    seed: Annotated[int, Option(min=0, help="The first seed. Tune on seeds below the default.")] = 10_000,
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Slow a policy's inference down, and measure its success and the jump from each chunk to the next.

    Example: ami bench seams --delay 0.2 --episodes 20
    """
    require_runtime()
    from ami_core.common.settings_files import validate
    from ami_tools.benchmarks.trials import bench_seams
    from ami_tools.evaluation.trials.suite import Suite

    suite = validate(Suite, {"factors": factors, "episodes": episodes, "seed": seed}, "the options")
    rows = bench_seams(task, bundle, suite, delay, workers)
    line = "{delay:g} s added, prefix {prefix!s:5}: {successes} of {episodes} succeeded, mean jump {jump_mm:.2f} mm"
    report({"runs": rows}, "\n".join(line.format(**row) for row in rows), as_json)
