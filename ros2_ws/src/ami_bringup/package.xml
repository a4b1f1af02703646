<?xml version="1.0"?>
<package format="3">
  <name>ami_bringup</name>
  <version>0.1.0</version>
  <description>Launch files, robot and task configuration, calibration and the shipped policies.</description>
  <maintainer email="ami@example.org">The ami project</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ami_core</exec_depend>
  <exec_depend>ami_nodes</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>ros2launch</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
