"""Blind trials from plan:=FILE, on the operator page. `--show-args` lists the arguments."""

from launch import LaunchDescription

from ami_bringup.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("perturbation_trials")
