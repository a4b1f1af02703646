"""The files that the release wrote open whole, and give the values that they gave then."""

import csv
import json
from pathlib import Path

import pytest

SMALL_ROBOT = "settings/robots/small.yaml"
TRAINING = ("train", "recordings", "--preset=debug", "--set=denoiser_width=16", "--set=latent=8")
ERRORS = {
    "position_mm": {"policy": 53.147, "still": 49.443},
    "rotation_deg": {"policy": 5.3956, "still": 4.6829},
    "width_mm": {"policy": 19.104, "still": 15.385},
    "grip_timing_s": {"policy": 0.6333, "still": 0.8},
}

pytestmark = pytest.mark.usefixtures("files")


@pytest.mark.parametrize("options", [(), ("--map", "settings/map.yaml")])
def test_recordings_open_whole(ami, options):
    found = ami("data", "check", "recordings", *options, "--json").json()
    expected = {"format": "ami", "episodes": 2, "frames": 82, "fps": 10, "missing": [], "problems": []}
    assert {key: found[key] for key in expected} == expected
    assert found["cameras"] == {"wrist": [48, 48]} and found["outcomes"] == {"success": 2}
    signals = {"tcp": 9, "joints": 6, "width": 1, "commanded_width": 1, "demonstrating": 1, "wrench": 6}
    assert signals.items() <= found["signals"].items()


def test_the_bundle_predicts_on_the_recordings_what_it_did(ami):
    found = ami("replay", "bundle", "recordings", "--provider=cpu", "--json").json()
    assert (found["chunks"], found["held_out_episodes"], found["provider"]) == (78, 1, "cpu")
    for name, expected in ERRORS.items():
        assert found["errors"][name] == pytest.approx(expected, rel=1e-3)


def test_the_roll_out_replays(ami):
    found = ami("replay", "bundle", "rollouts", "--provider=cpu", "--plot=motion.png", "--json").json()
    assert (found["chunks"], found["rejected"]) == (21, 0) and found["max_error"] < 1e-4
    assert Path("motion.png").stat().st_size > 10_000


def test_the_checkpoint_exports_the_same_policy(ami):
    pytest.importorskip("torch")
    exported = ami("export", "checkpoint", "--out=again", "--json").json()
    assert exported["bundle"] == "again" and exported["max_error"] < 1e-4
    found = ami("replay", "again", "recordings", "--provider=cpu", "--json").json()
    assert found["held_out_episodes"] == 1
    for name, expected in ERRORS.items():
        assert found["errors"][name] == pytest.approx(expected, rel=1e-3)


def test_the_checkpoint_resumes_with_its_own_command(ami):
    pytest.importorskip("torch")
    weights = Path("checkpoint/mixing.safetensors").read_bytes()
    found = ami(*TRAINING, "--out=checkpoint", "--resume", "--json").json()
    assert (found["final_loss"], found["validation_loss"]) == pytest.approx((0.07794, 0.20121), abs=1e-4)
    assert found["checkpoint"] == "checkpoint"
    assert Path("checkpoint/mixing.safetensors").read_bytes() == weights


def test_the_trials_are_reported(ami):
    found = ami("trials", "report", "trials", "--json").json()
    cell = {"task": "brief", "policy": "bundle", "level": "mild", "episodes": 1, "successes": 0, "low": 0}
    cell |= {"high": 0.7935, "endings": {"missed": 1}}
    assert [row["factor"] for row in found["cells"]] == ["none", "workshop"]
    assert all({key: row[key] for key in cell} == cell for row in found["cells"])
    page = Path(found["report"]).read_text()
    assert page.count("data:image/webp") >= 2 and page.count("data:image/jpeg") >= 2
    with Path("trials/report_episodes.csv").open(encoding="utf-8-sig") as file:
        assert [(row["seed"], row["ending"]) for row in csv.DictReader(file)] == [("10000", "missed")] * 2


def test_trials_that_were_cut_short_resume(ami):
    results = Path("trials/results.jsonl")
    first = results.read_text().splitlines()[0]
    results.write_text(first + "\n")
    options = ("--suite=settings/suite.yaml", f"--robot={SMALL_ROBOT}", "--out=trials", "--workers=1")
    found = ami("trials", "run", "bundle", *options, "--json").json()
    assert [(row["factor"], row["episodes"]) for row in found["cells"]] == [("none", 1), ("workshop", 1)]
    assert found["real_time_factor"] > 0
    kept, added = results.read_text().splitlines()
    assert kept == first and json.loads(added)["trial"] == {"policy": 0, "condition": 1, "seed": 10000}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lens", {"fx": 25.5, "fy": 25.5, "cx": 23.875, "cy": 23.875, "k": [0, 0, 0, 0], "rms_px": None}),
        ("mask", {"polygons": 2, "hidden_share": 0.25}),
        ("tcp", {"kind": "tcp", "robot_file": {"arm": {"tcp": {"position": [0.00197, -0.00085, 0.19969]}}}}),
        ("table", {"robot_file": {"workspace": {"table_height": -0.024, "table_slope": [0.01, -0.005]}}}),
        (
            "latency",
            {
                "kind": "latency",
                "robot_file": {
                    "arm": {"latency": 0.028},
                    "gripper": {"latency": 0.012},
                    "cameras": {"wrist": {"latency": 0.0}, "front": {"latency": 0.001}},
                },
            },
        ),
    ],
)
def test_calibration_files_open(ami, name, expected):
    found = ami("calibrate", "show", f"calibration/{name}.yaml", "--json").json()
    assert {key: found[key] for key in expected} == expected


@pytest.mark.parametrize("kind", ["tcp", "table"])
def test_a_capture_gives_the_measurement_that_it_gave(ami, kind):
    found = ami("calibrate", kind, f"calibration/{kind}_capture", "--robot", SMALL_ROBOT, "--json").json()
    stored = ami("calibrate", "show", f"calibration/{kind}.yaml", "--json").json()
    assert (found["kind"], found["robot_file"]) == (kind, stored["robot_file"])
    assert found["quality"]["worst_miss_mm"] == pytest.approx(stored["quality"]["worst_miss_mm"], abs=1e-3)
