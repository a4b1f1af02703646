#!/bin/bash
# Runs a command with ROS and ami's workspace sourced.
set -e
# shellcheck source=/dev/null
source "$(dirname "$0")/../ros2_ws/install/ami.bash"
exec "$@"
