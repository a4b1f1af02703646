"""`ami bench`: measurements that are too slow, or depend too much on the machine, to be tests."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from ami_tools.cli import speed
from ami_tools.cli.common import AsJson, Workers, report, require_learning, require_ros, require_runtime

app = Typer(help="Measure on this machine.\n\nExample: ami bench policy", no_args_is_help=True)
for command in (speed.policy, speed.depth, speed.executor, speed.live, speed.seams):
    app.command()(command)


@app.command()
def scenes(
    task: Annotated[str, Option(help="Simulated tasks, with commas. By default, all of them.")] = "",
    factors: Annotated[str, Option(help="Conditions, with commas. By default, all that each task has.")] = "",
    operator: Annotated[str, Option(help="The script that drives: ideal or human.")] = "ideal",
    episodes: Annotated[int, Option(min=0, max=10_000, help="Episodes of the expert, for each task and factor.")] = 25,
    views: Annotated[int, Option(min=0, max=10_000, help="First images to check, for each of them.")] = 100,
    sheet: Annotated[Path | None, Option(help="Draw a contact sheet of every factor into this JPEG.")] = None,
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Check the benchmark itself, at the hard level: the experts succeed, and the objects can be seen.

    Example: ami bench scenes --episodes 5 --views 20 --sheet runs/factors.jpg
    """
    require_runtime()
    from ami_tools.benchmarks.scenes import bench_scenes, contact_sheet, select

    selection = select(task, factors)
    if sheet:
        contact_sheet(sheet, selection)
    cells = bench_scenes(selection, episodes, views, workers, operator)
    line = "{task:16} {factor:18} solved {successes} of {episodes}, visible {visible} of {views}"
    report({"cells": cells}, "\n".join(line.format(**cell) for cell in cells), as_json)


@app.command()
def blind(
    bundle: Annotated[Path, Argument(help="Trained on a simulated task with --set 'cameras=[]'.")],
    episodes: Annotated[int, Option(min=1, max=10_000, help="How many episodes to run.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Check that a task needs sight: count how often a policy with no camera solves it.

    Example: ami bench blind runs/blind_bundle
    """
    require_runtime()
    from ami_core.policy.bundle import Bundle
    from ami_core.policy.onnx_policy import OnnxPolicy
    from ami_tools.benchmarks.blind import bench_blind

    successes = bench_blind(OnnxPolicy(Bundle.open(bundle), "cpu", threads=1), episodes)
    report({"episodes": episodes, "successes": successes}, f"It solved {successes} of {episodes}.", as_json)


@app.command()
def verdicts(
    bundle: Annotated[Path, Argument(help="A policy with a judge, for one of the simulated charger tasks.")],
    episodes: Annotated[int, Option(min=1, max=10_000, help="Episodes with each of the two mishaps.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Make the grip slip, or take the charger away, and count how often the policy notices that it has failed.

    Example: ami bench verdicts models/unplug_lifelike
    """
    require_runtime()
    from ami_core.episodes.task import FIRST_REPORTING_SEED
    from ami_core.policy.bundle import Bundle
    from ami_core.policy.onnx_policy import OnnxPolicy
    from ami_tools.benchmarks.verdicts import bench_verdicts

    seeds = range(FIRST_REPORTING_SEED, FIRST_REPORTING_SEED + episodes)
    counts = bench_verdicts(OnnxPolicy(Bundle.open(bundle), "cpu", threads=1), seeds)
    line = "{}: {failures} failed. It warned of {foretold} in time, and called {called_success} a success."
    report(counts, "\n".join(line.format(name, **each) for name, each in counts.items()), as_json)


@app.command()
def trials(
    bundle: Annotated[Path | None, Argument(help="The bundle. By default, the task's own.")] = None,
    task: Annotated[str, Option(help="A shipped task's name, or a task file.")] = "unplug_charger",
    episodes: Annotated[int, Option(min=4, max=10_000, help="Unperturbed episodes in each turn.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Time lockstep trials beside real time, with one worker and with two.

    Example: ami bench trials --episodes 10
    """
    require_runtime()
    from ami_tools.benchmarks.trials import bench_trials

    result = bench_trials(task, bundle, episodes)
    summary = "One worker: {real_time_factor:.1f}× real time. Two are {two_workers:.2f}× as fast as one."
    report(result, summary.format(**result), as_json)


@app.command()
def faults(
    only: Annotated[str, Option(help="Some of the faults, with commas between them.")] = "",
    runs: Annotated[int, Option(min=0, max=1000, help="How often to inject each fault.")] = 10,
    sequences: Annotated[
        int | None, Option(min=0, max=1_000_000, help="Random sequences of events: 1,000, or none with --only.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="The seed of the random sequences.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Inject faults into the live graph in mid-motion, then play random sequences. Exits 1 on a violation.

    Example: ami bench faults --only estop,executor_killed --runs 3
    """
    require_ros()
    from ami_core.common.errors import AmiError
    from ami_sim.faults.catalogue import FAULTS
    from ami_tools.benchmarks.faults import INTERRUPTED, bench_faults, table

    chosen = list(dict.fromkeys(only.lower().replace(",", " ").split()))
    if sequences is None:
        sequences = 0 if chosen else 1000
    if not (runs or sequences):
        raise AmiError("--runs 0 with no sequences leaves nothing to do. Give --runs or --sequences a count.")
    result = bench_faults(chosen or list(FAULTS), runs, sequences, seed)
    report(result, table(result), as_json)
    if INTERRUPTED in result["aborted"].values():
        raise KeyboardInterrupt
    if result["aborted"]:
        raise AmiError(f"{', '.join(result['aborted'])} could not be finished. The report has the runs that were made.")
    raise Exit(min(result["violations"], 1))


@app.command()
def contact(as_json: AsJson = False) -> None:
    """Press closed fingers 5 mm too deep into the simulator's clamped charger at 3 cm/s, rigid and then compliant.

    Example: ami bench contact --json
    """
    require_runtime()
    from ami_tools.benchmarks.contact import bench_contact

    result = bench_contact()
    line = "{0:10} peak {peak_n:5.1f} N, a second later {resting_n:5.1f} N, {1}"
    lines = [line.format(name, "faulted" if row["faulted"] else "no fault", **row) for name, row in result.items()]
    report(result, "\n".join(lines), as_json)


@app.command()
def memory(
    minutes: Annotated[float, Option(min=0.25, max=1440, help="How long to run episodes for.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Compare each node's memory at the end of a long run with its memory a sixth of the way in.

    Example: ami bench memory --minutes 30
    """
    require_ros()
    from ami_tools.benchmarks.memory import bench_memory

    result = bench_memory(minutes)
    line = "{0:14} {early_mb:6.1f} MB, then {late_mb:6.1f} MB: ×{ratio:.3f}"
    lines = [line.format(name, **node) for name, node in result["nodes"].items()]
    report(result, "\n".join([*lines, "{successes} of {episodes} episodes succeeded.".format(**result)]), as_json)


@app.command()
def pusht(
    bundle: Annotated[Path, Argument(help="Trained on Push-T's state or its images: see docs/environments.md.")],
    episodes: Annotated[int, Option(min=1, max=10_000, help="How many episodes to run.")] = 50,
    seed: Annotated[int, Option(min=0, help="The first seed. Tune on seeds below the default.")] = 100_000,
    as_json: AsJson = False,
) -> None:
    """Score a policy that learnt from people's Push-T demonstrations, in gym-pusht.

    Example: ami bench pusht runs/pusht_bundle
    """
    require_runtime()
    from ami_core.policy.bundle import Bundle
    from ami_core.policy.onnx_policy import OnnxPolicy
    from ami_tools.benchmarks.pusht import bench_pusht

    result = bench_pusht(OnnxPolicy(Bundle.open(bundle), "cpu"), range(seed, seed + episodes))
    summary = "Mean best coverage {score:.3f} ± {standard_error:.3f}; {successes} of {episodes} episodes succeeded."
    report(result, summary.format(**result), as_json)


@app.command()
def environment(
    task: Annotated[str, Argument(help="metaworld/NAME, or pusht.")],
    episodes: Annotated[int, Option(min=1, max=10_000, help="How many demonstrations to replay.")] = 50,
    seed: Annotated[int, Option(min=0, max=2**31, help="The first of Meta-World's seeds.")] = 10_000,
    source: Annotated[Path | None, Option("--from", help="For pusht: Diffusion Policy's zarr.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check that demonstrations, replayed at a policy's rate and in its action space, keep their score within 0.1.

    Example: ami bench environment metaworld/peg-unplug-side
    """
    require_runtime()
    from ami_tools.benchmarks.environments import bench_environment

    result = bench_environment(task, range(seed, seed + episodes), source)
    summary = "{episodes} demonstrations of {task} score {native:.3f}, and {replayed:.3f} when they are replayed."
    report(result, summary.format(**result), as_json)
    raise Exit(0 if result["passed"] else 1)


@app.command()
def recording(
    minutes: Annotated[float, Option(min=0.01, max=30, help="The length of the long episode.")] = 10,
    kills: Annotated[int, Option(min=0, max=1000, help="How often to kill the recording node afterwards.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Record two simulated 30 Hz cameras and count lost frames; then kill -9 the recording at random moments.

    Example: ami bench recording --minutes 1 --kills 3
    """
    require_ros()
    from ami_tools.benchmarks.recording import bench_recording

    result = bench_recording(minutes, kills)
    summary = (
        "{frames} frames in {seconds:.0f} s, at {real_time_factor:.2f}× real time; {lost_frames} lost.\n"
        "After {kills} kills, {saved_whole} saved episodes were whole; the open one lost at most {worst_loss_s:.2f} s."
    )
    report(result, summary.format(**result), as_json)


@app.command()
def drip(
    data: Annotated[Path, Argument(help="An .npz of IMU recordings at 50 Hz, or a folder with watch.npz.")],
    steps: Annotated[int, Option(min=10, max=100_000, help="Steps of each training run.")] = 600,
    workers: Workers = 0,
    as_json: AsJson = False,
) -> None:
    """Recognise exercises from a wrist IMU, plainly and with each of DRIP's six forms, leaving one person out.

    Example: ami bench drip watch.npz
    """
    require_learning()
    from ami_tools.benchmarks.imu import bench_drip

    rows = bench_drip(data, steps, workers)
    line = (
        "{form:11} accuracy {accuracy:.1%} ({gain:+.1%} ± {gain_95:.1%}), macro F1 {macro_f1:.1%}, "
        "training loss {training_loss:.3f}"
    )
    report({"forms": rows}, "\n".join(line.format(**row) for row in rows), as_json)
