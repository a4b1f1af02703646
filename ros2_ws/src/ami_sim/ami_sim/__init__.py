"""The MuJoCo cell that stands where the camera and the arm's controller stand."""
