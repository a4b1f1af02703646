# A compliant UR5e on ROS 2 Jazzy: a trajectory controller, chained above ros2_control's admittance_controller.
# THE ARM MOVES WHEN PUSHED for as long as these are active. Read docs/compliance.md first.
# The gains are the defaults of the robot file's `compliance` section. `ami doctor` checks that the two files agree.
admittance_controller:
  ros__parameters:
    type: admittance_controller/AdmittanceController
    joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
    command_interfaces: [position]
    state_interfaces: [position]
    chainable_command_interfaces: [position]
    enable_parameter_update_without_reactivation: false
    kinematics:
      plugin_name: kinematics_interface_kdl/KinematicsInterfaceKDL
      plugin_package: kinematics_interface
      base: base_link
      tip: tool0
      alpha: 0.0005
    ft_sensor:
      name: tcp_fts_sensor
      frame: {id: tool0}  # The driver reports in the axes of the pendant's TCP, so give that TCP no rotation.
      filter_coefficient: 0.5
    control:
      frame: {id: base_link}
    fixed_world_frame:
      frame: {id: base_link}
    gravity_compensation:
      frame: {id: tool0}
      CoG:
        pos: [0.0, 0.0, 0.0]  # It only affects torque, which is not selected.
        force: 0.0  # In newtons. A UR takes the pendant's payload out of its readings itself.
    admittance:
      selected_axes: [true, true, true, false, false, false]
      mass: [5.0, 5.0, 5.0, 5.0, 5.0, 5.0]
      stiffness: [3000.0, 3000.0, 3000.0, 3000.0, 3000.0, 3000.0]
      damping_ratio: [4.0825, 4.0825, 4.0825, 4.0825, 4.0825, 4.0825]  # damping / (2 √(mass × stiffness))
      joint_damping: 5.0

compliant_trajectory_controller:
  ros__parameters:
    type: ur_controllers/ScaledJointTrajectoryController
    joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
    command_joints:
      - admittance_controller/shoulder_pan_joint
      - admittance_controller/shoulder_lift_joint
      - admittance_controller/elbow_joint
      - admittance_controller/wrist_1_joint
      - admittance_controller/wrist_2_joint
      - admittance_controller/wrist_3_joint
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    speed_scaling_interface_name: speed_scaling/speed_scaling_factor
    # This controller reads the real joints, deflection included. Without this, a start under load would command them.
    interpolate_from_desired_state: true
    interpolation_method: splines
    allow_nonzero_velocity_at_trajectory_end: false
    allow_partial_joints_goal: false
    cmd_timeout: 0.0
    # Set no path tolerance. Once it was exceeded, the deflected joints would be held, and the arm would yield twice as far.
    constraints:
      goal_time: 0.0
