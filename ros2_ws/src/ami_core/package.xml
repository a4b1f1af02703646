<?xml version="1.0"?>
<package format="3">
  <name>ami_core</name>
  <version>0.1.0</version>
  <description>What runs on the robot, without ROS or torch: poses, cameras, bundles, inference and motion limits.</description>
  <maintainer email="ami@example.org">The ami project</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>libusb-1.0</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>

  <!-- `make ros` keeps ami's other dependencies in a virtual environment. -->
  <build_depend>python3-venv</build_depend>

  <!-- pip builds ruckig from source on aarch64. -->
  <build_depend>g++</build_depend>
  <build_depend>python3-dev</build_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
