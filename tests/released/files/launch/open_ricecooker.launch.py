"""Open a rice cooker from colour and depth, in simulation or with robot:=FILE. `--show-args` lists the arguments."""

from launch import LaunchDescription

from ami_bringup.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("open_ricecooker")
