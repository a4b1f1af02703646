<?xml version="1.0"?>
<!-- The gripper of ur_cell.launch.py. robotiq_description's own top-level file cannot set the force. -->
<robot xmlns:xacro="http://wiki.ros.org/xacro" name="gripper">
  <xacro:include filename="$(find robotiq_description)/urdf/robotiq_2f_85_macro.urdf.xacro"/>
  <link name="tool0"/>

  <xacro:unless value="$(arg mock)">
    <xacro:robotiq_gripper name="robotiq_2f_85" prefix="" parent="tool0"
                           com_port="$(arg port)" gripper_force_multiplier="$(arg force)">
      <origin xyz="0 0 0" rpy="0 0 0"/>
    </xacro:robotiq_gripper>
  </xacro:unless>

  <!-- The mock takes only the links from robotiq_description, so it also works with release 0.0.1, which has no force. -->
  <xacro:if value="$(arg mock)">
    <xacro:robotiq_gripper name="robotiq_2f_85" prefix="" parent="tool0" include_ros2_control="false">
      <origin xyz="0 0 0" rpy="0 0 0"/>
    </xacro:robotiq_gripper>
    <ros2_control name="robotiq_2f_85" type="system">
      <hardware>
        <plugin>mock_components/GenericSystem</plugin>
      </hardware>
      <joint name="robotiq_85_left_knuckle_joint">
        <command_interface name="position"/>
        <state_interface name="position"/>
        <state_interface name="velocity">
          <param name="initial_value">0.0</param>
        </state_interface>
      </joint>
    </ros2_control>
  </xacro:if>
</robot>
