import cv2
import mujoco
import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from ami_core.common import poses
from ami_core.robot import load_robot
from ami_core.robot.fields import Placement
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.intrinsics import load_lens, save_lens
from ami_sim import cell as cell_module
from ami_sim.tasks.unplug_charger import UnplugCharger
from ami_sim.world.arm import DRAWN_ONLY, Geom
from support import robot_file

DOWN = Rotation.from_euler("x", 180, degrees=True)


class BoardOnTheTable(UnplugCharger):
    def build(self, spec):
        super().build(spec)
        place = {"type": Geom.mjGEOM_BOX, **DRAWN_ONLY}
        spec.worldbody.add_geom(pos=(0.5, 0.13, 0.08), size=(0.12, 0.16, 0.001), rgba=(1, 1, 1, 1), **place)
        for row, column in np.argwhere(np.indices((8, 11)).sum(axis=0) % 2):
            centre = (0.5 + 0.025 * (row - 3.5), 0.13 + 0.025 * (column - 5), 0.0812)
            spec.worldbody.add_geom(pos=centre, size=(0.0125, 0.0125, 0.0001), rgba=(0, 0, 0, 1), **place)


def save(folder, flanges, images=()):
    stops = [{"position": f[:3, 3].tolist(), "quaternion": poses.quaternion_of(f).tolist()} for f in flanges]
    for index, image in enumerate(images):
        cv2.imwrite(str(folder / f"{index}.png"), image[..., ::-1])
        stops[index]["picture"] = f"{index}.png"
    (folder / "poses.yaml").write_text(yaml.safe_dump({"stops": stops}))
    return folder


def touching(points, tip, turns):
    turns = (turns * DOWN).as_matrix()
    return poses.compose(points - turns @ tip, turns)


def test_hand_eye_recovers_the_simulators_mount(ami, robot, tmp_path, monkeypatch):
    save_lens(tmp_path / "lens.yaml", load_lens(robot.cameras["wrist"].calibration).rescaled(960, 960))
    sharp = load_robot(robot_file(tmp_path, cameras__wrist__calibration=tmp_path / "lens.yaml"))
    monkeypatch.setattr(cell_module, "scene_for", lambda _: BoardOnTheTable())
    cell, kinematics, rng = cell_module.Cell(sharp, ""), Kinematics(robot.arm), np.random.default_rng(0)
    home, mount = np.array(robot.arm.home), robot.cameras["wrist"].mount.matrix()
    to_tcp = poses.relative(mount, robot.arm.tcp.matrix())
    flanges, images = [], []
    for _ in range(15):
        lean = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * (25, 25, 50), degrees=True).as_matrix()
        turn = lean @ (kinematics.forward(home) @ poses.invert(to_tcp))[:3, :3]
        camera = poses.compose((0.5, 0.13, 0.08) - turn @ (0, -0.1, rng.uniform(0.2, 0.28)), turn)
        cell.data.qpos[:6] = kinematics.inverse(camera @ to_tcp, home)
        mujoco.mj_forward(cell.model, cell.data)
        flanges.append(kinematics.forward(cell.joints) @ poses.invert(robot.arm.tcp.matrix()))
        images.append(cell.render("wrist"))
    cell.close()
    unknown = robot_file(tmp_path, cameras__wrist__calibration=tmp_path / "lens.yaml", cameras__wrist__mount=None)
    command = ("calibrate", "hand-eye", save(tmp_path, flanges, images), "--robot", unknown, "--board", "10x7")
    result = ami(*command, "--square", 0.025, "--out", tmp_path / "mount.yaml", "--json").json()
    found = Placement(**result["robot_file"]["cameras"]["wrist"]["mount"]).matrix()
    assert poses.distance(found, mount) < 0.002 and poses.angle(found, mount) < np.radians(0.5)
    assert ami("calibrate", "show", tmp_path / "mount.yaml", "--json").json() == result
    assert "the fit failed" in ami(*command, "--square", 0.035).refusal()
    save(tmp_path, flanges[:4], images[:4])
    assert "too few views" in ami(*command, "--square", 0.025).refusal()


def test_the_tcp_is_found_from_touches_of_one_point(ami, tmp_path):
    rng = np.random.default_rng(0)
    points = rng.normal((0.5, 0.1, 0.05), 0.0002, (8, 3))
    flanges = touching(points, (0.002, -0.001, 0.212), Rotation.from_rotvec(rng.uniform(-0.6, 0.6, (8, 3))))
    result = ami("calibrate", "tcp", save(tmp_path, flanges), "--robot", "sim", "--json").json()
    assert result["robot_file"]["arm"]["tcp"]["position"] == pytest.approx((0.002, -0.001, 0.2), abs=0.001)
    flanges[2, 0, 3] += 0.02
    assert "touch 3 misses" in ami("calibrate", "tcp", save(tmp_path, flanges), "--robot", "sim").refusal()
    one_axis = touching(points, (0, 0, 0.2), Rotation.from_rotvec(np.outer(np.arange(8), (0, 0, 0.3))))
    assert "too similar" in ami("calibrate", "tcp", save(tmp_path, one_axis), "--robot", "sim").refusal()


def test_the_table_is_found_from_touches(ami, tmp_path):
    corners = np.array([(0.3, -0.2), (0.7, -0.2), (0.7, 0.3), (0.3, 0.3), (0.5, 0)])
    points = np.column_stack([corners, -0.024 + corners @ (0.01, -0.005)])
    flanges = touching(points, (0, 0, 0.172), Rotation.identity(5))
    found = ami("calibrate", "table", save(tmp_path, flanges), "--robot", "sim", "--json").json()["robot_file"]
    assert found["workspace"] == {"table_height": -0.024, "table_slope": [0.01, -0.005]}
    assert "too few" in ami("calibrate", "table", save(tmp_path, flanges[:3]), "--robot", "sim").refusal()
    flanges[:, 1, 3] = 0
    assert "on one line" in ami("calibrate", "table", save(tmp_path, flanges), "--robot", "sim").refusal()
