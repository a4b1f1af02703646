"""The doctor's checks of a compliant arm, against parameter services over DDS."""

import numpy as np
import pytest

from ami_core.common.errors import AmiError
from ami_core.robot import load_robot
from ami_core.robot.joint_states import JointStates, Series
from ami_nodes.probes.compliance import check_compliance, check_payload
from ami_nodes.simulator.parameters import serve_parameters
from support import ROOT, robot_file

ABOVE, BELOW = "/compliant_trajectory_controller", "/admittance_controller"


def load(folder, **changes):
    cell = {"arm__urdf": ROOT / "config/robots/ur5e.urdf", "arm__trajectory_topic": f"{ABOVE}/joint_trajectory"}
    file = robot_file(folder, "ur5e", **cell | {"compliance": {"controller": BELOW}} | changes)
    return load_robot(file)


def test_the_doctor_compares_the_controllers_with_the_robot_file(tmp_path, probe):
    probe.node.spin_for = lambda seconds, until: probe.until(until)

    def examine(**changes):
        probe.node.robot = load(tmp_path, **changes)
        return check_compliance(probe.node)

    def refused(cause, **changes):
        with pytest.raises(AmiError, match=cause):
            examine(**changes)

    assert examine(compliance=None) == "it is off"
    refused(f"{BELOW} is not there")
    serve_parameters(probe.node, served := load(tmp_path).chained_controllers())
    assert "moves when pushed" in examine()
    assert "may bounce" in examine(arm__latency=0.1)
    refused(r"admittance.mass \[5.0", compliance__damping=2000)
    refused("CoG.force 0.0, and the robot file needs 9.81", signals__wrench_payload={"mass": 1})
    refused("no 'compliance' section", compliance=None)
    served[ABOVE]["interpolate_from_desired_state"] = False
    refused("interpolate_from_desired_state False")
    served[ABOVE]["command_joints"] = list(probe.node.robot.arm.joints)
    refused(r"command_joints \['shoulder_pan_joint'")
    del served[ABOVE]["interpolate_from_desired_state"]
    refused("lacks some of the parameters")


def test_the_doctor_finds_a_wrong_payload(tmp_path):
    def examine(robot, downwards):
        measured, wrench = JointStates(robot), Series("wrenches")
        measured.add(1.0, (*robot.arm.joints, robot.gripper.joint), (*robot.arm.home, 0))
        wrench.add(1.0, np.array([0, 0, downwards, 0, 0, 0]))
        return check_payload(robot, measured, wrench, 1.0)

    robot, uncompensated = load(tmp_path), load(tmp_path, signals__wrench_payload={"mass": 1.5})
    assert examine(robot, 2).startswith("2.0 N") and examine(uncompensated, 1.5 * 9.81).startswith("0.0 N")
    with pytest.raises(AmiError, match=r"9\.8 N .* the pendant's payload .* 1\.00 kg too light"):
        examine(robot, 9.81)
    with pytest.raises(AmiError, match=r"signals\.wrench_payload is 1\.50 kg too heavy"):
        examine(uncompensated, 0)
