import numpy as np

from ami_core.policy.bundle import Bundle
from ami_core.robot import load_robot
from ami_tools.data.formats import open_datasets
from ami_tools.data.formats.recordings import read_episode

ROBOT = ("--robot", "so101_sim")


def test_the_so101_goes_from_a_lerobot_dataset_to_trials_in_joint_space(ami, tmp_path):
    demos, dataset, map_file, run, bundle = (tmp_path / name for name in ("demos", "set", "map.yaml", "run", "bundle"))
    assert "so101_sim" in ami("demos", "lift_cube", "--episodes", 1, "--workers", 1, "--out", demos).refusal()
    assert (
        ami("demos", "lift_cube", *ROBOT, "--operator=human", "--episodes=1", "--workers=1", "--out", demos).status == 0
    )
    assert ami("data", "convert", demos, "--out", dataset).status == 0
    map_file.write_text("robot: package://ami_bringup/config/robots/so101_sim.yaml")
    theirs, ours = open_datasets([dataset], map_file)[0].read(0), read_episode(next(demos.glob("*.mcap")))
    for name in ("joints", "width", "commanded_width"):
        np.testing.assert_allclose(
            theirs.signals[name].rows[20], ours.signals[name].at(ours.times[20:21])[0], atol=1e-4
        )

    assert ami("train", dataset, "--map", map_file, "--preset=debug", "--method=dp", "--out", run).status == 0
    assert ami("export", run, "--out", bundle).status == 0
    spaces = Bundle.open(bundle).spaces
    assert spaces.action_space == "joints" and "joints" in spaces.states
    assert spaces.joints == load_robot("so101").arm.joints
    trials = ami("trials", "run", bundle, "--task=lift_cube", *ROBOT, "--factors=all", "--episodes=1", "--workers=1")
    assert trials.status == 0
