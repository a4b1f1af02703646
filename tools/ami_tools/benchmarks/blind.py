"""`ami bench blind`: check that a task needs vision, by running a policy that was trained with no camera."""

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.episodes.judge import PhysicsJudge, interruption_of
from ami_core.episodes.runner import EpisodeRunner
from ami_core.episodes.task import FIRST_REPORTING_SEED, load_task
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.spaces import Motion
from ami_sim.cell import Cell
from ami_sim.lockstep import Lockstep
from ami_sim.tasks import shipped_robot_for
from ami_tools.common.progress import track


def bench_blind(policy: OnnxPolicy, episodes: int) -> int:
    """Count the policy's successes on the task that it was trained on."""
    bundle = policy.bundle
    if bundle.spaces.cameras or bundle.spaces.raw:
        raise AmiError(f"{bundle.folder} is not a blind policy. Train one on 'ami demos', with --set 'cameras=[]'.")
    task = load_task(bundle.contract.provenance.task)
    cell = Cell(shipped_robot_for(task), task.scene)
    seeds = range(FIRST_REPORTING_SEED, FIRST_REPORTING_SEED + episodes)
    runs = (Lockstep(cell, seed) for seed in track(seeds, "Episodes", episodes))
    return sum(_run_episode(run, policy, task.time_limit) for run in runs)


def _run_episode(run: Lockstep, policy: OnnxPolicy, time_limit: float) -> bool:
    cell, executor, spaces = run.cell, run.executor, policy.bundle.spaces
    rng = np.random.default_rng(cell.seed)
    runner = EpisodeRunner(time_limit, PhysicsJudge(cell))
    runner.start(cell.time)
    while not runner.update(cell.time, interruption_of(executor.state, executor.detail)):
        run.step()
        if cell.due(spaces.rate):
            past = Motion.measured(executor.measured, executor.kinematics, cell.time + spaces.state_offsets)
            actions = policy.predict({}, spaces.state(past.named()), rng.standard_normal(policy.noise_shape)).actions
            executor.submit(spaces.chunk(actions, cell.time, past.tcp[-1], 1, executor.kinematics), cell.time)
    return cell.succeeded
