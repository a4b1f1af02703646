"""`evaluate`, the whole of `ami trials run`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import read_yaml, validate
from ami_core.episodes.task import MAX_RETRIES
from ami_tools.evaluation.environments.lookup import is_outside, load_outside, name_of, names_code
from ami_tools.evaluation.environments.task import GymnasiumTask
from ami_tools.evaluation.environments.trials import suite_defaults
from ami_tools.evaluation.trials.findings import tabulate
from ami_tools.evaluation.trials.runner import Setup, prepare, run_trials
from ami_tools.evaluation.trials.suite import Suite
from ami_tools.evaluation.trials.text import own_verdicts, rates, to_columns

MAX_WORKERS = 1024


def evaluate(
    bundles: str | Path | Sequence[str | Path],
    task: str | Path | type[GymnasiumTask] | None = None,
    *,
    factors: str | Sequence[str] | None = None,
    level: str | Sequence[str] | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    textures: str | Path | None = None,
    suite: str | Path | None = None,
    out: str | Path | None = None,
    robot: str | Path = "sim",
    realign: bool = False,
    retries: int = 0,
    provider: str = "cpu",
    workers: int = 0,
    ray_address: str | None = None,
) -> dict[str, Any]:
    """Run policies in the simulator under each perturbation, all on the same seeds, faster than real time.

    The trials run in spawned processes, so a script must call this under `if __name__ == "__main__":`.

    Args:
        bundles: One bundle's folder, or up to 32 to compare.
        task: A shipped task's name, a task file, "metaworld/NAME", "pusht", or a subclass of `GymnasiumTask`, which
            may be named as "FILE.py:CLASS". By default, the suite's. docs/environments.md has their defaults.
        factors: The conditions, by name. By default "none", each of the five visual factors, and "all". There are
            also "socket", "object_shape", "clutter", "sensor", and "everyday", which is those four at once.
        level: "mild", both, or by default "hard".
        episodes: For each policy and condition. By default 20.
        seed: The first seed. By default 10000, which is for reports: tune on lower ones.
        textures: A folder of photos for the table and the floor.
        suite: A YAML file with any of the six above, and your own conditions. An argument overrides its key.
        out: A folder in which to keep the results, and from which to resume. More `episodes` extend its study.
            By default nothing is kept.
        robot: A simulated robot's name or file.
        realign: Estimate a bumped camera mount, and undo it.
        retries: How often a policy that judges its attempt a failure goes home and tries again, up to 10.
        provider: "cpu", "cuda", "tensorrt" or "auto".
        workers: Processes to use; 0 is one a core.
        ray_address: Run on this Ray cluster instead: "HOST:PORT", or "auto".

    Returns:
        `cells`, a dict for each policy and condition with its `episodes`, `successes`, the 95% interval of the success
        rate (`low`, `high`) and `endings`, and a task's mean `score` and its `standard_error` if it has one;
        the policy's own `verdicts` and `alarms`, counted against the physics;
        `real_time_factor`, of one worker, or None if every trial had run before;
        and `summary`, the table as text.
    """
    folders = [Path(bundles)] if isinstance(bundles, str | Path) else [Path(folder) for folder in bundles]
    if not folders:
        raise AmiError("there is no policy to evaluate. Give at least one bundle.")
    if not 0 <= workers <= MAX_WORKERS:
        raise AmiError(f"workers is {workers}. Give 1 to {MAX_WORKERS}, or 0 for one a core.")
    if not 0 <= retries <= MAX_RETRIES:
        raise AmiError(f"retries is {retries}. Give 0 to {MAX_RETRIES}.")
    written = read_yaml(Path(suite), Suite) if suite else Suite()
    name = (name_of(task) if isinstance(task, type) else str(task)) if task else _task_of(written, suite)
    given = {"factors": factors, "level": level, "episodes": episodes, "seed": seed, "textures": textures}
    given = {key: value for key, value in given.items() if value is not None}
    in_file = {key: getattr(written, key) for key in written.model_fields_set}
    defaults = suite_defaults(load_outside(name)) if is_outside(name) else {}
    chosen = validate(Suite, defaults | in_file | given, "the options")
    study, job = prepare(folders, chosen, Setup(name, str(robot), provider.strip().lower(), realign, retries))
    with tempfile.TemporaryDirectory(prefix="ami-trials-") as scratch:
        log, speed = run_trials(study, job, Path(out or scratch), workers, ray_address, film=bool(out))
        (table,) = tabulate([log])
    summary = "\n".join([*map(to_columns, filter(None, (rates(table), own_verdicts(table)))), *table.caveats])
    return {"cells": list(table.rows()), "real_time_factor": speed, "summary": summary}


def _task_of(written: Suite, file: str | Path | None) -> str:
    if not (file and written.task):
        raise AmiError("give --task, such as --task unplug_charger.")
    if names_code(written.task):
        raise AmiError(f"{file} names Python code as its task, and a suite file never runs code. Give it with --task.")
    return str(beside) if (beside := Path(file).parent / written.task).is_file() else written.task
