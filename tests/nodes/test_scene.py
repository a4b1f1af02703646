import numpy as np
from geometry_msgs.msg import Vector3
from sensor_msgs.msg import Imu

from ami_tools.data.formats.recordings import read_episode
from support import robot_file


def test_a_changed_scene_is_a_warning_and_the_arm_goes_on(probe):
    probe.run("unplug_charger", "perturb:=camera_pose,table_texture", "realign:=true")
    probe.until(lambda: "unlike the demonstrations" in probe.status["policy"].get("message", ""))
    probe.until(lambda: "realigned_percent" in probe.status["camera_wrist"] and probe.state() == "running")
    assert int(probe.status["camera_wrist"]["realigned_percent"]) > 1


def test_hold_keeps_the_arm_still_in_a_scene_that_is_out_of_distribution(probe):
    probe.run("unplug_charger", "perturb:=lighting", "monitor:=hold", "autostart:=false")
    probe.until(lambda: "the arm is held" in probe.status["policy"].get("message", "") and probe.state() == "idle")
    assert float(probe.status["policy"]["scene"]) > 1
    probe.until(lambda: probe.call("start").success)
    probe.until(lambda: probe.state() == "faulted" or probe.status["simulator"].get("episodes") == "1")
    assert probe.status["executor"]["accepted"] == "0"


def test_the_doctor_says_that_the_light_has_changed(ami):
    checks = {check["name"]: check for check in ami("doctor", "perturb:=lighting", "--json").json()["checks"]}
    assert checks["scene"]["ok"] and "warning: for camera 'wrist', the light has changed" in checks["scene"]["detail"]


def test_an_imu_and_the_wrench_are_recorded(probe, tmp_path):
    imu = probe.node.create_publisher(Imu, "/imu", 10)
    reading = Imu(linear_acceleration=Vector3(x=1.0, z=9.8), angular_velocity=Vector3(y=0.5))
    probe.node.create_timer(0.02, lambda: imu.publish(reading))
    probe.run("teleop_record", f"robot:={robot_file(tmp_path, signals__imu='/imu')}", f"out:={tmp_path / 'out'}")
    probe.until(lambda: imu.get_subscription_count() and probe.call("episode/start").success)
    probe.spin(1)
    assert probe.call("episode/save").success
    signals = read_episode(next((tmp_path / "out").glob("*.mcap"))).signals
    np.testing.assert_allclose(signals["imu"].rows[-1], [1, 0, 9.8, 0, 0.5, 0])
    assert np.linalg.norm(signals["wrench"].rows[-1]) > 1


def test_the_live_benchmark_times_the_whole_loop(ami):
    result = ami("bench", "live", "--episodes=1", "--provider=cpu", "--json").json()
    assert result["chunks"] > 5 and result["loop_ms"]["p50"] > result["model_ms"]["p50"] > 0
    assert result["imports_torch"] is False and result["ready_s"] > 0 and result["policy_mb"] > 30
