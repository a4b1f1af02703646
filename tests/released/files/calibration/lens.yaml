format_version: 1
image_width: 48
image_height: 48
camera_name: lens
camera_matrix:
  rows: 3
  cols: 3
  data: [25.5, 0.0, 23.875, 0.0, 25.5, 23.875, 0.0, 0.0, 1.0]
distortion_model: equidistant
distortion_coefficients:
  rows: 1
  cols: 4
  data: [0.0, 0.0, 0.0, 0.0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [25.5, 0.0, 23.875, 0.0, 0.0, 25.5, 23.875, 0.0, 0.0, 0.0, 1.0, 0.0]
