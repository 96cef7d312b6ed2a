# A multirotor that lands by our velocity set-points. Read docs/rotorcraft.md first.
# Copy this file, fill it in, and start: ros2 launch lbc_pose ship_landing.launch.py config:=rotorcraft.yaml
# Paths are relative to this file. `lbc-pose parameters` lists every parameter.

/**: # for every node that has the parameter
  ros__parameters:
    ship: "" # your ship's folder; empty for the bundled one
    calibration: camera.yaml # ROS, OpenCV or Kalibr format
    laser: laser.yaml # from `lbc-pose calibrate laser`; without a laser, remove this and the port below
    camera_position: [0.1, 0.0, -0.05] # metres: forward, left, up
    camera_rpy_deg: [0.0, 45.0, 0.0] # positive pitch looks down; the approach follows this line of sight
    centreline_deg: 0.0 # the landing's heading from the bow, positive to port

camera:
  ros__parameters:
    driver: v4l2 # or genicam, with gentl_producer: the vendor's .cti file
    device: /dev/video0

range_finder:
  ros__parameters:
    protocol: tf03 # or lightware, noptel
    port: /dev/ttyUSB0

deck_monitor: # the landing window
  ros__parameters:
    max_roll_deg: 7.0
    max_pitch_deg: 7.0
    max_heave_rate: 1.0 # m/s

rotorcraft_guidance: # it needs the aircraft's attitude and velocity on aircraft/motion
  ros__parameters:
    enabled: true # starts deck_monitor too
    aircraft_radius: 0.6 # metres from the origin to the rotors' tips
    gear_height: 0.2 # metres from the origin down to the feet
    hold_height: 2.0
    velocity_lag_s: 0.5 # measure it from a velocity step in a flight log

landing_guidance:
  ros__parameters:
    autopilot: "" # ardupilot or px4, with mavlink_url and the lines below; see docs/autopilot.md first
    # mavlink_motion: true
    # send_spot: none
    # send_set_points: true

recorder:
  ros__parameters:
    record: "" # a folder, to get an MCAP file of each flight; see docs/flight_test.md
    record_on_arming: false
