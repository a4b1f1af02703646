"""Everything in surface.yaml is still there."""

import importlib
import importlib.machinery
import json
import os
import re
import runpy
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import rclpy
import yaml
from rclpy.signals import SignalHandlerOptions

from released.internals import claim_domain, release_domains

ROOT = Path(__file__).parents[2]
SURFACE = yaml.safe_load((Path(__file__).parent / "surface.yaml").read_text())
TRIGGER = "std_srvs/srv/Trigger"
EXAMPLES = SURFACE["json"] + SURFACE["slow_json"] * bool(os.environ.get("AMI_SLOW_TESTS"))


@pytest.fixture(autouse=True)
def domains():
    yield
    release_domains()


@pytest.fixture
def executables(monkeypatch):
    """What `ros2 run ami_nodes NAME` starts: a module and a function for each name."""
    setuptools = MagicMock()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "setuptools", setuptools)
        patch.chdir(ROOT / "ros2_ws/src/ami_nodes")
        runpy.run_path("setup.py")
    lines = setuptools.setup.call_args.kwargs["entry_points"]["console_scripts"]
    return {name: target for name, *target in (re.split(r"\s*[=:]\s*", line) for line in lines)}


@pytest.fixture
def launch(monkeypatch):
    """A mock of every module of launch and launch_ros, which have no wheels. It records what is called."""
    recorder, before = MagicMock(__path__=[]), set(sys.modules)

    def is_launch(name):
        return name.partition(".")[0] in ("launch", "launch_ros")

    finder = MagicMock(spec=["find_spec", "create_module", "exec_module"])
    finder.find_spec = lambda name, *_: importlib.machinery.ModuleSpec(name, finder) if is_launch(name) else None
    finder.create_module = lambda _: recorder
    for name in list(sys.modules):
        if is_launch(name) or name == "ami_bringup.launching":
            monkeypatch.delitem(sys.modules, name)
            before.remove(name)
    monkeypatch.setattr(sys, "meta_path", [finder, *sys.meta_path])
    yield recorder
    for name in set(sys.modules) - before:
        if is_launch(name) or name.startswith("ami_bringup."):
            del sys.modules[name]


@pytest.mark.parametrize("command", SURFACE["flags"])
def test_a_command_keeps_its_flags(ami, command):
    result = ami(*command.split(), "--help")
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", result.out, re.MULTILINE)
    assert result.status == 0 and not set(SURFACE["flags"][command]) - set(listed)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["run"][:40])
@pytest.mark.usefixtures("files")
def test_a_command_keeps_its_json_keys(ami, example):
    for command in example["run"].split(";"):
        result = ami(*(word.replace("$MODELS", str(ROOT / "models")) for word in command.split()), "--json")
        assert result.status in (0, 1), result.err  # 1 is a failed check or a missed target, with its figures.
    printed = json.loads(result.out)
    for key in example["keys"]:
        outer, _, inner = key.partition(".")
        assert outer in printed
        if inner:
            items = printed[outer] if isinstance(printed[outer], list) else [printed[outer]]
            assert items and all(inner in item for item in items), key


def test_the_source_still_spells_the_json_keys_of_commands_that_do_not_run_here():
    """A weak check, which notices only a key that has left the source altogether."""
    files = [*(ROOT / "tools").rglob("*.py"), *(ROOT / "ros2_ws/src").rglob("*.py")]
    words = set(re.findall(r"\w+", " ".join(file.read_text() for file in files)))
    keys = [key for example in SURFACE["slow_json"] for key in example["keys"]]
    keys += [key for listed in SURFACE["unrunnable_json"].values() for key in listed]
    assert not {part for key in keys for part in key.split(".")} - words


@pytest.mark.parametrize("graph", SURFACE["graphs"])
def test_a_graph_keeps_its_launch_arguments_and_their_defaults(ami, graph):
    expected, found = SURFACE["launch_arguments"] | SURFACE["graphs"][graph], ami("run", graph, "--show-args", "--json")
    assert {name: found.json().get(name) for name in expected} == expected
    assert (ROOT / "launch" / f"{graph}.launch.py").is_file()


@pytest.mark.parametrize("graph", SURFACE["graphs"])
def test_a_copy_of_a_released_launch_file_declares_its_arguments(launch, graph):
    runpy.run_path(str(Path(__file__).parent / "files/launch" / f"{graph}.launch.py"))["generate_launch_description"]()
    calls = launch.DeclareLaunchArgument.call_args_list
    declared = {call.args[0] if call.args else call.kwargs["name"] for call in calls}
    assert launch.LaunchDescription.called and not SURFACE["launch_arguments"].keys() - declared


def test_the_executables_are_there(executables):
    for name in SURFACE["executables"]:
        module, function = executables[name]
        assert callable(getattr(importlib.import_module(module), function))


def test_live_nodes_keep_their_services_and_topics(executables, files):
    """Parts of two graphs and the depth model alone, which between them have every name. No simulator runs."""
    robot, domain = yaml.safe_load(Path("settings/robots/small.yaml").read_text()), claim_domain()
    robot["cameras"]["wrist"]["depth_topic"] = "/simulator/wrist/depth"
    Path("settings/robots/with_depth.yaml").write_text(yaml.safe_dump(robot))
    run = [Path(sys.executable).with_name("ami"), "run"]
    shared = ["robot:=settings/robots/with_depth.yaml", "task:=settings/tasks/brief.yaml", f"domain:={domain}"]
    depth = "from {} import {} as main; main()".format(*executables["depth"])
    parameters = [f"model:={ROOT / 'models/depth_student'}", "operator:=true", "camera:=wrist"]
    commands = [
        [*run, "teleop_record", *shared, "nodes:=executor,camera,recorder", "out:=new"],
        [*run, "policy", *shared, "nodes:=executor,policy", "dry_run:=true"],
        [sys.executable, "-c", depth, "--ros-args", *(word for text in parameters for word in ("-p", text))],
    ]
    with ExitStack() as stack:
        children = []
        for command in commands:
            environment = os.environ | {"ROS_DOMAIN_ID": str(domain)}
            children.append(stack.enter_context(subprocess.Popen(command, env=environment)))
            stack.callback(children[-1].terminate)
        context = rclpy.Context()
        rclpy.init(context=context, domain_id=domain, signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.try_shutdown, context=context)
        node = rclpy.create_node("probe", context=context)
        stack.callback(node.destroy_node)

        deadline = time.monotonic() + 120
        while missing := missing_names(node):
            assert time.monotonic() < deadline and all(child.poll() is None for child in children), missing
            time.sleep(0.1)


def missing_names(node):
    services = dict(node.get_service_names_and_types())
    served = {name for name in SURFACE["services"] if node.count_services(f"/{name}")}
    missing = [name for name in SURFACE["services"] if name not in served or services.get(f"/{name}") != [TRIGGER]]
    for side, ends in (
        ("published", node.get_publishers_info_by_topic),
        ("subscribed", node.get_subscriptions_info_by_topic),
    ):
        missing += [name for name, kind in SURFACE[side].items() if {e.topic_type for e in ends(f"/{name}")} != {kind}]
    return missing
