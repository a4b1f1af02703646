# ur_cell.launch.py merges these into ur_robot_driver's config/ur_controllers.yaml. ami also works on the stock file.
# Humble ignores the first setting. Leave its open_loop_control off: that crashes UR's driver from 2.13 on.
scaled_joint_trajectory_controller:
  ros__parameters:
    interpolate_from_desired_state: true  # Keeps a late first message from pulling the command back.
    interpolation_method: splines
    allow_nonzero_velocity_at_trajectory_end: false
    allow_partial_joints_goal: false
    cmd_timeout: 0.0
    constraints:
      goal_time: 0.0
      shoulder_pan_joint: {trajectory: 0.2, goal: 0.1}
      shoulder_lift_joint: {trajectory: 0.2, goal: 0.1}
      elbow_joint: {trajectory: 0.2, goal: 0.1}
      wrist_1_joint: {trajectory: 0.2, goal: 0.1}
      wrist_2_joint: {trajectory: 0.2, goal: 0.1}
      wrist_3_joint: {trajectory: 0.2, goal: 0.1}
