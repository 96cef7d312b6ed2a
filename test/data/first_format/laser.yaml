format_version: 1
origin: [0.05, -0.02, 0.0]
direction: [0.0004999999150000217, -0.000299999949000013, 0.9999998300000434]
sigma: 0.4
direction_sigma: 2.0e-05
time_offset: 0.01
