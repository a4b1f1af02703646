# A trajectory controller for an FR3, on its effort interface, with the gains of Franka's MoveIt configuration.
# Spawn it with: ros2 run controller_manager spawner fr3_arm_controller --param-file THIS_FILE
fr3_arm_controller:
  ros__parameters:
    type: joint_trajectory_controller/JointTrajectoryController
    joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
    command_interfaces: [effort]
    state_interfaces: [position, velocity]
    interpolation_method: splines
    allow_nonzero_velocity_at_trajectory_end: false
    allow_partial_joints_goal: false
    cmd_timeout: 0.0
    gains:
      fr3_joint1: {p: 600.0, d: 30.0}
      fr3_joint2: {p: 600.0, d: 30.0}
      fr3_joint3: {p: 600.0, d: 30.0}
      fr3_joint4: {p: 600.0, d: 30.0}
      fr3_joint5: {p: 250.0, d: 10.0}
      fr3_joint6: {p: 150.0, d: 10.0}
      fr3_joint7: {p: 50.0, d: 5.0}
    constraints:
      goal_time: 0.0
      fr3_joint1: {trajectory: 0.2}
      fr3_joint2: {trajectory: 0.2}
      fr3_joint3: {trajectory: 0.2}
      fr3_joint4: {trajectory: 0.2}
      fr3_joint5: {trajectory: 0.2}
      fr3_joint6: {trajectory: 0.2}
      fr3_joint7: {trajectory: 0.2}
