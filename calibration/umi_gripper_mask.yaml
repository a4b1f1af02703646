# The body of UMI's gripper in its GoPro's view, where UMI's authors measured it.
# Corners are in picture heights from the centre.
format_version: 1
polygons:
  - [[0.0, 0.3531], [-0.1243, 0.3383], [-0.3462, 0.2396], [-0.6667, 0.1657], [-0.6667, 0.5], [0.0, 0.8333]]
  - [[0.0, 0.3531], [0.1243, 0.3383], [0.3462, 0.2396], [0.6667, 0.1657], [0.6667, 0.5], [0.0, 0.8333]]
