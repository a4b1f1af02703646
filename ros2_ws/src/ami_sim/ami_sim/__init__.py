"""A MuJoCo simulation of the robot cell, which replaces the cameras and the arm's controllers."""
