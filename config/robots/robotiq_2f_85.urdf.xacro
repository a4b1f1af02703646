<?xml version="1.0"?>
<!-- The gripper of ur_cell.launch.py. robotiq_description's own top-level file cannot set the force. -->
<robot xmlns:xacro="http://wiki.ros.org/xacro" name="gripper">
  <xacro:include filename="$(find robotiq_description)/urdf/robotiq_2f_85_macro.urdf.xacro"/>
  <link name="tool0"/>
  <xacro:robotiq_gripper name="robotiq_2f_85" prefix="" parent="tool0" use_fake_hardware="$(arg mock)"
                         com_port="$(arg port)" gripper_force_multiplier="$(arg force)">
    <origin xyz="0 0 0" rpy="0 0 0"/>
  </xacro:robotiq_gripper>
</robot>
