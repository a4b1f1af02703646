<?xml version="1.0"?>
<package format="3">
  <name>ami_sim</name>
  <version>0.1.0</version>
  <description>The MuJoCo cell: arm, gripper, fisheye camera, tasks, scripted experts and perturbations.</description>
  <maintainer email="ami@example.org">The ami project</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ami_core</exec_depend>
  <exec_depend>libosmesa6-dev</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
