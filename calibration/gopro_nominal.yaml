# A placeholder with the focal length of UMI's GoPro and Max Lens Mod at 1080p. Calibrate your own camera.
image_width: 1920
image_height: 1080
camera_name: wrist
camera_matrix: {rows: 3, cols: 3, data: [424.0, 0.0, 960.0, 0.0, 424.0, 540.0, 0.0, 0.0, 1.0]}
distortion_model: equidistant
distortion_coefficients: {rows: 1, cols: 4, data: [0.0, 0.0, 0.0, 0.0]}
rectification_matrix: {rows: 3, cols: 3, data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]}
projection_matrix: {rows: 3, cols: 4, data: [424.0, 0.0, 960.0, 0.0, 0.0, 424.0, 540.0, 0.0, 0.0, 0.0, 1.0, 0.0]}
