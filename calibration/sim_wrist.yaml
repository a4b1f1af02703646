# The simulated wrist camera, as ROS camera_info: an equidistant fisheye, 152 degrees across the diagonal.
image_width: 192
image_height: 192
camera_name: wrist
camera_matrix: {rows: 3, cols: 3, data: [102.0, 0.0, 95.5, 0.0, 102.0, 95.5, 0.0, 0.0, 1.0]}
distortion_model: equidistant
distortion_coefficients: {rows: 1, cols: 4, data: [0.0, 0.0, 0.0, 0.0]}
rectification_matrix: {rows: 3, cols: 3, data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]}
projection_matrix: {rows: 3, cols: 4, data: [102.0, 0.0, 95.5, 0.0, 0.0, 102.0, 95.5, 0.0, 0.0, 0.0, 1.0, 0.0]}
