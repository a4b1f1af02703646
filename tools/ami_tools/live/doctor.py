"""`ami doctor`: what would stop a run on this machine and this robot, and how to fix it."""

import importlib.metadata
import importlib.util
import os
import time
from collections.abc import Iterator
from functools import cache

import onnxruntime

from ami_bringup.graph import Process
from ami_core.common.checks import WARNING, Check, check
from ami_core.common.errors import AmiError
from ami_core.policy.bundle import is_policy_file
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.placement import NodePlacement
from ami_core.policy.sources import open_policy
from ami_core.robot import Robot
from ami_core.sensors.calibration import frame_size, lens_for, load_mask
from ami_nodes.arguments import LaunchArguments
from ami_nodes.deployment import Deployment
from ami_tools.live.run import run_probe

TIMED_RUNS = 20


def examine(arguments: LaunchArguments) -> Iterator[Check]:
    """A check that others depend on ends the list when it fails."""
    ros, runtime = check("ROS", _ros), check("ONNX Runtime", _runtime)
    yield from (ros, runtime)
    deployment = Deployment(arguments)
    yield (robot_file := check("robot file", lambda: f"{arguments.robot}: {len(deployment.robot.arm.joints)} joints"))
    if not robot_file.ok:
        return
    yield (calibration := check("calibration", lambda: _calibration(deployment.robot)))
    yield from _policy_checks(deployment)
    if ros.ok and calibration.ok:
        try:
            metrics = run_probe(arguments, Process("doctor", "ami_nodes.probes.doctor"))
            yield from (Check(**row) for row in metrics["checks"])
        except AmiError as error:
            yield Check("live checks", False, str(error))


def _ros() -> str:
    if importlib.util.find_spec("rclpy") is None:
        raise AmiError("rclpy is missing. Source your ROS distribution, or run: pip install '.[ros]'")
    middleware = os.environ.get("RMW_IMPLEMENTATION") or "its default DDS"
    return f"rclpy from {os.environ.get('ROS_DISTRO') or 'wheels'}, on {middleware}"


def _runtime() -> str:
    installed = {(distribution.name or "").replace("_", "-") for distribution in importlib.metadata.distributions()}
    if {"onnxruntime", "onnxruntime-gpu"} <= installed:
        raise AmiError("onnxruntime and onnxruntime-gpu overwrite each other. Uninstall both, then install one.")
    return f"{onnxruntime.__version__}, built with {', '.join(onnxruntime.get_available_providers())}"


def _calibration(robot: Robot) -> str:
    for name, camera in robot.cameras.items():
        lens_for(camera, *frame_size(camera))
        load_mask(camera)
        if camera.calibration.stem.endswith("_nominal"):
            raise AmiError(
                f"camera '{name}' still has the placeholder {camera.calibration.name}. See: ami calibrate -h"
            )
    return f"the lens and masks of {', '.join(robot.cameras) or 'no camera'} load"


def _placed(provider: str, placements: list[NodePlacement]) -> str:
    found = "; ".join([f"{provider} reproduces the stored output", *map(str, placements)])
    fallbacks = [fallback for placement in placements for fallback in placement.fallbacks()]
    return f"{WARNING}{found}. {' '.join(fallbacks)}" if fallbacks else found


def _policy_checks(deployment: Deployment) -> Iterator[Check]:
    arguments, bundle = deployment.arguments, cache(lambda: deployment.bundles[0])
    network = cache(lambda: OnnxPolicy(bundle(), arguments.provider))
    depth_model = cache(lambda: DepthModel.of(bundle(), arguments.provider))

    def fits() -> str:
        deployment.require_compatible_bundles()
        return "its cameras, gripper and TCP suit this robot"

    def loads() -> str:
        depth = depth_model()
        return _placed(network().provider, [*network().placements, *([depth.placement] if depth else [])])

    def answers() -> str:
        open_policy(bundle())
        return "it accepts a connection"

    def is_fast() -> str:
        feed, period, slowest = network().check_input(), 1 / bundle().spaces.rate, 0.0
        depth = depth_model()
        for _ in range(TIMED_RUNS):
            began = time.perf_counter()
            if depth:
                depth.estimate(depth.example)
            network().run(feed)
            slowest = max(slowest, time.perf_counter() - began)
        found = f"at worst {1000 * slowest:.1f} ms of a period of {1000 * period:.0f} ms"
        if slowest > period:
            raise AmiError(f"{found}. Use a GPU provider, fewer denoising_steps or a smaller network.")
        return found

    yield (whole := check("bundle", lambda: f"{bundle().folder} is whole"))
    if whole.ok:
        yield check("bundle and robot", fits)
    if whole.ok and is_policy_file(bundle().folder):
        yield check("policy server", answers)
    elif whole.ok:
        yield (provider := check("provider", loads))
        if provider.ok:
            yield check("inference time", is_fast)
