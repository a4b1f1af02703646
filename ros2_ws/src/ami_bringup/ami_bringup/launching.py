"""A graph as launch_ros actions."""

import sys
from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from ami_bringup import graph
from ami_core.options import Options


def launch_description(name: str) -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(argument, default_value=default, description=Options.model_fields[argument].description)
        for argument, default in graph.defaults(name).items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_actions, args=[name])])


def _actions(context: LaunchContext, name: str) -> list[Action]:
    names = list(graph.defaults(name))
    # `ros2 launch` ignores a misspelt argument. Under another launch file, the extra ones are that file's.
    if any(Path(word).name == f"{name}.launch.py" for word in sys.argv):
        names += [word.partition(":=")[0] for word in context.argv if ":=" in word]
    described = graph.describe(name, {argument: context.launch_configurations[argument] for argument in names})
    nodes = [
        Node(
            executable=sys.executable,
            arguments=["-m", process.module],
            exec_name=process.name,
            name=process.name,
            namespace=described.namespace,
            ros_arguments=described.ros_arguments(process),
            additional_env=described.environment,
            output="screen",
            on_exit=Shutdown(reason=f"{process.name} ended") if process.essential else None,
        )
        for process in described.processes
    ]
    return [LogInfo(msg=described.whereabouts()), *nodes]
