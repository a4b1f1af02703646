# Merge these into a copy of ur_robot_driver's config/ur_controllers.yaml, and pass that as controllers_file.
# ami also works on the stock file. These keep a late first message from pulling the command back.
scaled_joint_trajectory_controller:
  ros__parameters:
    interpolate_from_desired_state: true  # On Humble: open_loop_control: true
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
