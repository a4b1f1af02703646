"""`ami bench verdicts`: a policy's own verdict and warning, when the charger task is made to fail."""

from collections.abc import Callable

from ami_core.common.errors import AmiError
from ami_core.episodes.task import load_task
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_sim.cell import Cell
from ami_sim.environment import CellEnvironment
from ami_sim.perturbations import Perturbation
from ami_sim.tasks import scene_for, shipped_robot_for
from ami_sim.tasks.unplug_charger import UnplugCharger
from ami_sim.trial import TrialRecord, run_trial
from ami_sim.world.meshes import HIDDEN
from ami_tools.common.progress import track
from ami_tools.evaluation.trials.findings import USEFUL_WARNING

SLIPPERY = 0.02
"""A coefficient of friction with which the fingers cannot overcome the socket's grip."""


def _slipping_grip(cell: Cell) -> None:
    charger = cell.model.geom("charger")
    charger.friction[0], charger.priority = SLIPPERY, cell.model.geom_priority.max() + 1


def _missing_charger(cell: Cell) -> None:
    model = cell.model
    parts = model.geom_bodyid == model.body("charger").id
    model.geom_group[parts], model.geom_contype[parts], model.geom_conaffinity[parts] = HIDDEN, 0, 0


MISHAPS = {"slipping_grip": _slipping_grip, "missing_charger": _missing_charger}


class _Sabotaged(CellEnvironment):
    mishap: Callable[[Cell], None]

    def reset(self, seed: int, condition: Perturbation | None = None) -> None:
        super().reset(seed, condition)
        self.mishap(self.cell)


def bench_verdicts(policy: OnnxPolicy, seeds: range) -> dict[str, dict[str, int]]:
    """For each mishap, the counts of the failures, and of what the policy made of them."""
    task = load_task(policy.bundle.contract.provenance.task)
    if not (policy.spec.judge and isinstance(scene_for(task.scene), UnplugCharger)):
        raise AmiError(f"{policy.bundle.folder} is no charger policy with a judge. Try models/unplug_lifelike.")
    counts, depth_model = {}, DepthModel.of(policy.bundle, "cpu", threads=1)
    for name, mishap in MISHAPS.items():
        environment = _Sabotaged(Cell(shipped_robot_for(task), task.scene), policy.spec, depth_model)
        environment.mishap = mishap
        records = [run_trial(policy, environment, seed, task.time_limit) for seed in track(seeds, name, len(seeds))]
        counts[name] = _count([record for record in records if record.ending != "success"])
    return counts


def _count(failures: list[TrialRecord]) -> dict[str, int]:
    return {
        "failures": len(failures),
        "safety_stops": sum(record.ending == "safety stop" for record in failures),
        "called_success": sum(record.verdict == "success" for record in failures),
        "foretold": sum((record.warned_before or 0) >= USEFUL_WARNING for record in failures),
    }
