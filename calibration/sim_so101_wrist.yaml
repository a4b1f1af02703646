# The simulated SO-101's wrist camera, as ROS camera_info: a pinhole, 90 degrees across.
image_width: 192
image_height: 192
camera_name: wrist
camera_matrix: {rows: 3, cols: 3, data: [96.0, 0.0, 95.5, 0.0, 96.0, 95.5, 0.0, 0.0, 1.0]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0.0, 0.0, 0.0, 0.0, 0.0]}
rectification_matrix: {rows: 3, cols: 3, data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]}
projection_matrix: {rows: 3, cols: 4, data: [96.0, 0.0, 95.5, 0.0, 0.0, 96.0, 95.5, 0.0, 0.0, 0.0, 1.0, 0.0]}
