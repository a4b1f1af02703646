import os
import signal

import numpy as np
from sensor_msgs.msg import JointState, Joy

from ami_core.robot import load_robot
from ami_tools.data.formats.recordings import read_episode

DEADMAN, START, SAVE = 9, 0, 2


def test_the_so101_is_demonstrated_with_a_leader_arm(probe, tmp_path):
    robot, down = load_robot("so101_sim"), set()
    leader = JointState(name=[*robot.arm.joints, "gripper"], position=[0.2, -0.1, 0.0, 1.4, 1.6, 0.6])
    pad, arm = (
        probe.node.create_publisher(Joy, "/joy", 10),
        probe.node.create_publisher(JointState, "/leader/joint_states", 10),
    )
    probe.node.create_timer(0.02, lambda: pad.publish(Joy(buttons=[int(i in down) for i in range(15)])))
    probe.node.create_timer(0.02, lambda: arm.publish(leader))
    states, widths = probe.collect(JointState, "/joint_states"), probe.collect(JointState, "/ami/gripper_command")
    run = probe.run("teleop_record", "task:=lift_cube", "robot:=so101_sim", "input:=leader", f"out:={tmp_path}")

    def gap():
        measured = {
            name: value for state in states[-4:] for name, value in zip(state.name, state.position, strict=True)
        }
        return np.abs(np.subtract([measured.get(name, np.inf) for name in leader.name], leader.position)).max()

    probe.until(lambda: probe.status["scribe"].get("message") == "ready" and probe.are_ready("teleop"))
    down.add(START)
    probe.spin(0.2)
    down.add(DEADMAN)
    probe.until(lambda: gap() < 0.02)
    leader.position[5] = 0.0
    # The fingers overshoot, so they may pass the goal before the command has settled on it.
    probe.until(lambda: len(widths) > 3 and all(abs(each.position[0] - 0.016) < 1e-4 for each in widths[-3:]))
    probe.until(lambda: gap() < 0.02)
    down.add(SAVE)
    probe.until(lambda: probe.status["scribe"]["saved"] == "1")
    os.killpg(run.pid, signal.SIGINT)
    assert "Traceback" not in probe.finish(run)[1]
    signals = read_episode(next(tmp_path.glob("*.mcap"))).signals
    np.testing.assert_allclose(signals["joints"].rows[-1], leader.position[:5], atol=0.02)
    np.testing.assert_allclose(signals["commanded_width"].rows[-1], 0.016, atol=1e-3)


def test_a_gamepad_is_refused_for_an_arm_of_five_joints(ami):
    assert "Use a leader arm" in ami("run", "teleop_record", "task:=lift_cube", "robot:=so101_sim").refusal()
