"""The commands that run a bundle."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ami_core.common.checks import WARNING
from ami_core.common.errors import AmiError
from ami_tools.cli.common import AsJson, MapFile, Provider, report, require_extra, require_runtime


def run(
    graph: Annotated[str, Argument(help="A launch file's name, such as unplug_charger.")],
    arguments: Annotated[list[str] | None, Argument(metavar="[NAME:=VALUE]...", help="Launch arguments.")] = None,
    show_args: Annotated[bool, Option("--show-args", help="List the graph's launch arguments.")] = False,
    as_json: AsJson = False,
) -> None:
    """Start a launch file's graph of nodes, with or without a ROS distribution.

    Example: ami run unplug_charger episodes:=10 perturb:=lighting video:=run.mp4
    """
    require_runtime()
    from ami_bringup.graph import defaults
    from ami_nodes.arguments import LaunchArguments
    from ami_tools.live.run import parse_arguments, run_graph

    if show_args:
        values = defaults(graph)
        fields = LaunchArguments.model_fields
        lines = [f"{f'{name}:={value}':24} {fields[name].description}" for name, value in values.items()]
        report(values, "\n".join(lines), as_json)
        return
    require_extra("demo", "rclpy")
    status, metrics = run_graph(graph, parse_arguments(arguments or []))
    if status != 2:
        report(metrics, _summary(metrics), as_json)
    raise Exit(status)


def _summary(metrics: dict[str, Any]) -> str:
    lines = []
    if metrics["episodes"]:
        lines.append("{successes} of {episodes} episodes succeeded, at {real_time_factor:.2f}× real time.")
    if metrics.get("recorded"):
        lines.append("{recorded} episodes to learn from were recorded.")
    if "trials" in metrics:
        lines.append("{trials} trials have their verdict.")
    if metrics["latency_ms"]["p50"]:
        lines.append("Image to chunk on {provider}: {latency_ms[p50]:.1f} ms, and {latency_ms[p99]:.1f} ms at p99.")
    return "\n".join(lines).format(**metrics) or "Nothing ran."


def replay(
    bundle: Annotated[Path, Argument(help="The folder that 'ami export' wrote.")],
    source: Annotated[Path, Argument(metavar="INPUT", help="Roll-outs, a dataset, a video, or a folder of frames.")],
    robot: Annotated[str, Option(help="The robot whose limits judge the chunks.")] = "sim",
    provider: Provider = "auto",
    seed: Annotated[int, Option(min=0, help="The seed of the diffusion noise.")] = 0,
    plot: Annotated[Path | None, Option(help="Draw a roll-out's motion, or the errors on demonstrations.")] = None,
    map_file: MapFile = None,
    as_json: AsJson = False,
) -> None:
    """Run a bundle open loop on recorded input, or compute a roll-out's chunks again. Nothing moves.

    Example: ami replay models/unplug_charger runs/demos/episode_00000.mcap
    """
    require_runtime()
    from ami_core.policy.bundle import Bundle
    from ami_core.policy.onnx_policy import OnnxPolicy
    from ami_core.robot import load_robot
    from ami_tools.evaluation.replay import Replay

    done = Replay(OnnxPolicy(Bundle.open(bundle), provider), load_robot(robot), seed)
    done.run(source, map_file)
    rejected = done.rejections.total()
    result: dict[str, Any] = {"chunks": done.chunks, "rejected": rejected, "provider": done.policy.provider}
    causes = "".join(f"\n  {count} because {cause}" for cause, count in done.rejections.most_common(5))
    summary = f"{done.chunks} chunks, of which the executor would reject {rejected}.{causes}"
    result["episodes"] = [each._asdict() for each in done.watched]
    unlike = sum(each.scene_warned_at is not None for each in done.watched)
    summary += f"\nThe scene looks unlike the demonstrations in {unlike} of {len(done.watched)} episodes."
    if done.policy.spec.judge:
        verdicts = Counter(each.verdict or "undecided" for each in done.watched)
        warned = sum(each.warned_at is not None for each in done.watched)
        listed = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
        summary += f"\nThe policy's own verdicts: {listed}. It warns of failure in {warned}."
    if done.errors:
        result["max_error"] = max(done.errors)
        summary += f"\nThey are within {result['max_error']:.1e} of the recorded ones."
    if scores := done.scores:
        result |= {"errors": scores.summary(), "held_out_episodes": done.held_out.episodes}
        known = "that training held out" if done.held_out.episodes else "(if it trained on them, this flatters it)"
        summary += f"\nMean errors on {scores.episodes} episodes {known}:\n{'':16}{'policy':>9}{'still':>9}"
        for name, row in result["errors"].items():
            summary += "\n{0:16}{policy:9.3g}{still:9.3g}".format(name, **row)
    if plot:
        from ami_tools.evaluation.plots import plot_errors, plot_rollout

        if done.last_rollout:
            plot_rollout(*done.last_rollout, plot)
        elif scores:
            plot_errors(scores, plot)
        else:
            raise AmiError(f"--plot needs a roll-out or successful demonstrations, and {source} holds none.")
        summary += f"\nDrew {plot}."
    report(result, summary, as_json)


def doctor(
    arguments: Annotated[
        list[str] | None, Argument(metavar="[NAME:=VALUE]...", help="The run's launch arguments.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check this machine and the robot before a run. Nothing moves. Exits 1 if a check fails.

    Example: ami doctor robot:=my_cell.yaml bundle:=runs/my_bundle
    """
    require_runtime()
    from ami_nodes.arguments import LaunchArguments
    from ami_nodes.params_file import with_params_file
    from ami_tools.live.doctor import examine
    from ami_tools.live.run import parse_arguments

    checks = list(examine(LaunchArguments.parse(with_params_file(parse_arguments(arguments or [])))))
    marks = ["FAIL" if not ok else "WARN" if detail.startswith(WARNING) else "ok" for _, ok, detail in checks]
    lines = [f"{mark:6}{c.name:18} {c.detail.removeprefix(WARNING)}" for mark, c in zip(marks, checks, strict=True)]
    report({"checks": [check._asdict() for check in checks]}, "\n".join(lines), as_json)
    raise Exit(0 if all(check.ok for check in checks) else 1)
