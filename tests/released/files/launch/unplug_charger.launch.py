"""Unplug a charger, in simulation or with robot:=FILE. `--show-args` lists the arguments."""

from launch import LaunchDescription

from ami_bringup.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("unplug_charger")
