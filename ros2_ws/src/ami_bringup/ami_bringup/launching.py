"""A graph as launch_ros actions."""

import filecmp
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node

from ami_bringup import graph
from ami_core.common.errors import AmiError
from ami_core.common.share import share
from ami_nodes.arguments import LaunchArguments
from ami_nodes.params_file import with_params_file


def launch_description(name: str) -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(
            argument, default_value=default, description=LaunchArguments.model_fields[argument].description
        )
        for argument, default in graph.defaults(name).items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_actions, args=[name])])


def given_arguments(context: LaunchContext, name: str, declared: Iterable[str]) -> dict[str, str]:
    """The values of a shipped launch file's arguments.

    `ros2 launch` ignores a misspelt argument, so all that was typed is added, for the caller to refuse. Under another
    launch file, the extra ones are that file's.
    """
    typed = [word.partition(":=")[0] for word in context.argv if ":=" in word] if _is_launched_directly(name) else []
    return {argument: context.launch_configurations[argument] for argument in (*declared, *typed)}


def pushed_namespace(context: LaunchContext) -> str:
    """The namespace of the `PushRosNamespace` actions around this launch file, with no slash at either end."""
    return context.launch_configurations.get("ros_namespace", "").strip("/")


def node(described: graph.Graph, process: graph.Process) -> Node:
    return Node(
        executable=sys.executable,
        arguments=["-m", process.module],
        exec_name=process.name,
        name=process.name,
        namespace=described.namespace,
        ros_arguments=described.ros_arguments(process),
        additional_env=described.environment,
        output="screen",
        on_exit=partial(end_launch, process.name) if process.essential else None,
    )


def end_launch(name: str, event: ProcessExited, context: LaunchContext) -> list[Action]:
    """Shut down after an essential process. Only an exception makes `ros2 launch` exit with a status other than 0."""
    if context.is_shutdown:
        return []
    if failure := graph.failure(name, event.returncode):
        raise AmiError(failure)
    return [Shutdown(reason=f"{name} ended")]


def _actions(context: LaunchContext, name: str) -> list[Action]:
    arguments = given_arguments(context, name, graph.defaults(name))
    if arguments["params_file"]:  # It overrides what is only a default.
        typed, defaults = {word.partition(":=")[0] for word in context.argv}, graph.defaults(name)
        given = {key: text if key in typed or text != defaults.get(key) else "" for key, text in arguments.items()}
        arguments = with_params_file(given)
    described = graph.describe(name, _under(pushed_namespace(context), arguments))
    return [LogInfo(msg=described.whereabouts()), *(node(described, process) for process in described.processes)]


def _under(pushed: str, arguments: Mapping[str, str]) -> dict[str, str]:
    """A relative `namespace` goes under the pushed one, unless the parent has pushed that very argument."""
    own = arguments["namespace"]
    if own.startswith("/") or not pushed:
        return dict(arguments)
    return {**arguments, "namespace": pushed if not own or f"/{pushed}".endswith(f"/{own}") else f"{pushed}/{own}"}


def _is_launched_directly(name: str) -> bool:
    """Whether the command line names the shipped launch file, and not a user's with the same file name."""
    shipped = share() / "launch" / f"{name}.launch.py"
    if shipped.name in sys.argv and "ami_bringup" in sys.argv:
        return True
    paths = [Path(word) for word in sys.argv if word.endswith(shipped.name)]
    return any(path.is_file() and filecmp.cmp(path, shipped, shallow=False) for path in paths)
