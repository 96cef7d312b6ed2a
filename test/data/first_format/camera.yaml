image_width: 256
image_height: 192
camera_name: camera
camera_matrix:
  rows: 3
  cols: 3
  data: [1500.0, 0.0, 127.0, 0.0, 1501.0, 96.5, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 4
  data: [-0.1, 0.02, 0.001, -0.002]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [1500.0, 0.0, 127.0, 0.0, 0.0, 1501.0, 96.5, 0.0, 0.0, 0.0, 1.0, 0.0]
