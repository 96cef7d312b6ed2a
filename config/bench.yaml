# The scale-model bench. Copy this file and edit it; paths start from its folder. See docs/bench.md.
/**:
  ros__parameters:
    ship: ""  # a ship folder; empty for the bundled ship

camera:
  ros__parameters:
    driver: v4l2
    device: /dev/video0
    calibration: camera.yaml

gimbal:
  ros__parameters:
    port: /dev/ttyACM0
    # Each list runs from the base's joint to the model's.
    axes: [yaw, pitch, roll]
    motors: [0, 1, 2]  # 0: M1+M2 and 1: M3+M4 on shield 0x60; 2: M1+M2 on shield 0x61
    microsteps_per_degree: [88.88, 35.0, 44.44]  # negative reverses a motor
    lower_deg: [-30.0, -15.0, -20.0]
    upper_deg: [30.0, 15.0, 20.0]
    speed_deg_s: 15.0
    acceleration_deg_s2: 60.0

bench:
  ros__parameters:
    sweep_deg: [6.0, 2.0, 8.0]  # roll, pitch and yaw, each way
    sweep_stops: [5, 3, 3]
    frames_per_stop: 10
    settle_s: 1.0
    motion: ""  # a CSV file of deck motion, to play in place of the sweep
    motion_s: 60.0
    laser: ""  # the bench laser's laser.yaml; empty for no laser
    scale: 590.9  # the ship's length over the model's; only ranges need it

range_finder:
  ros__parameters:
    protocol: lightware
    port: /dev/ttyUSB0
