# The side mirrors of UMI's gripper in its GoPro's view, where UMI's authors measured it.
# Corners are in picture heights from the centre.
format_version: 1
polygons:
  - [[-0.4004, 0.3383], [-0.3314, 0.215], [-0.3757, 0.0276], [-0.5237, 0.0572], [-0.5237, 0.3728], [-0.3955, 0.3728]]
  - [[0.4004, 0.3383], [0.3314, 0.215], [0.3757, 0.0276], [0.5237, 0.0572], [0.5237, 0.3728], [0.3955, 0.3728]]
