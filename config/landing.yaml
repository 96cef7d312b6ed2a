# Copy this file, fill it in, and start: ros2 launch lbc_pose ship_landing.launch.py config:=landing.yaml
# Paths are relative to this file. `lbc-pose parameters` lists every parameter.

/**: # for every node that has the parameter
  ros__parameters:
    ship: "" # your ship's folder; empty for the bundled one
    calibration: camera.yaml # ROS, OpenCV or Kalibr format
    laser: laser.yaml # from `lbc-pose calibrate laser`; without a laser, remove this and the port below
    camera_position: [0.0, 0.0, 0.0] # metres: forward, left, up
    camera_rpy_deg: [0.0, 0.0, 0.0] # positive pitch looks down
    glide_slope_deg: 4.0

camera:
  ros__parameters:
    driver: v4l2 # or genicam, with gentl_producer: the vendor's .cti file
    device: /dev/video0

range_finder:
  ros__parameters:
    protocol: noptel # or lightware, tf03
    port: /dev/ttyUSB0

landing_guidance:
  ros__parameters:
    autopilot: "" # ardupilot or px4, with mavlink_url; see docs/autopilot.md first

recorder:
  ros__parameters:
    record: "" # a folder, to get an MCAP file of each flight; see docs/flight_test.md
    record_on_arming: false
