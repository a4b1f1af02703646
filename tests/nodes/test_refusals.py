import shutil

import pytest

from ami_bringup.graph import describe
from ami_bringup.supervisor import Supervisor
from ami_nodes.deployment import Deployment
from support import ROOT, robot_file


@pytest.fixture
def refused(ami, monkeypatch):
    """The message of a run that must end before any process starts."""
    monkeypatch.delattr(Supervisor, "start")
    return lambda *arguments: ami("run", "unplug_charger", *arguments, "--json").refusal()


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("episode:=3", "unknown launch argument 'episode'. Did you mean 'episodes'"),
        ("episodes=3", "name:=value"),
        ("episodes:=many", "a whole number"),
        ("perturb:=light", "Did you mean 'lighting'"),
        ("provider:=gpu", "auto, cpu, cuda, tensorrt"),
        ("robot:=simm", "Did you mean 'sim'"),
        ("robot:=absent.yaml", "absent.yaml is not a file"),
        ("bundle:=.", "not a bundle"),
        ("rate:=20", "trained at 10 Hz"),
        ("speed:=2", "less than or equal to 1"),
        ("video:=run.txt", ".mp4 or .avi"),
        ("window:=true", "no display"),
    ],
)
def test_a_bad_argument_is_refused(refused, argument, message):
    assert message in refused(argument)


def test_a_truncated_bundle_is_refused(refused, shipped, tmp_path):
    bundle = shutil.copytree(shipped, tmp_path / "bundle")
    (bundle / "policy.onnx").write_bytes(b"half")
    assert "truncated" in refused(f"bundle:={bundle}")


def test_a_camera_that_does_not_match_the_bundle_is_refused(refused, tmp_path):
    narrow = tmp_path / "narrow.yaml"
    narrow.write_text((ROOT / "calibration/sim_wrist.yaml").read_text().replace("102.0", "140.0"))
    assert "camera 'wrist' does not match" in refused(
        f"robot:={robot_file(tmp_path, cameras__wrist__calibration=narrow)}"
    )
    assert "needs 10" in refused(f"robot:={robot_file(tmp_path, cameras__wrist__rate=5)}")


def test_a_real_arm_refuses_a_foreign_bundle_until_each_doubt_is_overridden(refused, tmp_path):
    turned = [0, 0, 0.70711, 0.70711]
    file = robot_file(tmp_path, simulated=False, gripper__name="wsg50", arm__tcp__quaternion=turned)
    message = refused(f"robot:={file}")
    assert "trained in simulation" in message and "'wsg50'" in message and "0 mm and 90°" in message
    assert "trained in simulation" not in refused(f"robot:={file}", "allow:=simulated_bundle")
    graph = describe("unplug_charger", {"robot": str(file), "allow": "simulated_bundle,other_gripper,other_tcp"})
    assert "simulator" not in [process.name for process in graph.processes]
    assert Deployment(graph.arguments).speed == 0.3


def test_a_real_arm_never_starts_by_itself(refused, tmp_path):
    assert "start service" in refused(f"robot:={robot_file(tmp_path, simulated=False)}", "autostart:=true")


def test_simulations_stay_on_loopback_in_domains_of_their_own(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "70")
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    first, second = (describe("unplug_charger", {}).environment for _ in range(2))
    assert len({"70", first["ROS_DOMAIN_ID"], second["ROS_DOMAIN_ID"]}) == 3
    assert first.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST" or first["ROS_LOCALHOST_ONLY"] == "1"
