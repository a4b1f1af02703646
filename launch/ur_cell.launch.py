"""Start the drivers of a UR arm and a Robotiq 2F-85: robot_ip:=ADDRESS, or mock:=true. `--show-args` lists the rest."""

from launch import LaunchDescription

from ami_bringup.cell_launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description()
