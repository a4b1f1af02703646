#!/bin/sh
# On Ubuntu, as root: the system packages that `make ros` and a real cell need. ROS_DISTRO names the distribution.
set -eu
: "${ROS_DISTRO:?Set ROS_DISTRO to jazzy, humble or kilted.}"
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq

if [ ! -d "/opt/ros/$ROS_DISTRO" ]; then
    apt-get install -y -qq --no-install-recommends ca-certificates curl
    key=/usr/share/keyrings/ros-archive-keyring.gpg
    curl -fsSL https://raw.githubusercontent.com/ros/rosdistro/master/ros.key -o $key
    codename=$(sed -n 's/^UBUNTU_CODENAME=//p' /etc/os-release)
    echo "deb [signed-by=$key] http://packages.ros.org/ros2/ubuntu $codename main" >/etc/apt/sources.list.d/ros2.list
    apt-get update -qq
fi

# A compiler is for ruckig, where it has no wheel.
apt-get install -y -qq --no-install-recommends g++ libosmesa6 libusb-1.0-0 make python3-dev python3-venv v4l-utils \
    "ros-$ROS_DISTRO-ros-base" "ros-$ROS_DISTRO-control-msgs" "ros-$ROS_DISTRO-controller-manager-msgs" \
    "ros-$ROS_DISTRO-ur-dashboard-msgs"
rm -rf /var/lib/apt/lists/*
