"""Every topic of the landing graph. Names are relative, so that a namespace moves them all."""

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, TwistStamped
from nav_msgs.msg import Odometry, Path
from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, Imu, PointCloud2, Range, TimeReference
from std_msgs.msg import Bool, Float32, String
from visualization_msgs.msg import MarkerArray

from lbc_pose.formats.link import LINK_TOPIC
from lbc_pose.nodes.runtime.ports import LATCHED, RELIABLE, SENSOR, Topic

FEW_IMAGES = QoSProfile(depth=2)
SILENCE_S = 1.5  # of a sensor, before diagnostics name it
CHECK_SILENCE_S = 3.0  # the detector and the solver work only about once a second while tracking

# Sensors. Reliable publishers suit every subscriber; `as_sensor` suits every publisher.
IMAGE = Topic("camera/image_raw", Image, FEW_IMAGES)
CAMERA_INFO = Topic("camera/camera_info", CameraInfo, RELIABLE)
RANGE = Topic("range", Range, RELIABLE)
IMU = Topic("imu", Imu, RELIABLE)
AIRCRAFT_MOTION = Topic("aircraft/motion", Odometry, RELIABLE)

# Between the stages. The point clouds hold `records`.
DETECTOR_IMAGE = Topic("detector/image", Image, FEW_IMAGES)
DETECTOR_CAMERA_INFO = Topic("detector/camera_info", CameraInfo, RELIABLE)
LANDMARKS = Topic("ship/landmarks", PointCloud2, QoSProfile(depth=1))
CANDIDATES = Topic("ship/candidates", PointCloud2, QoSProfile(depth=1))
TRACK = Topic("ship/track", PointCloud2, RELIABLE)
HINT = Topic("ship/hint", PointCloud2, QoSProfile(depth=1))
ESTIMATE = Topic("ship/estimate", PointCloud2, RELIABLE)
PREDICTION = Topic("ship/prediction", PointCloud2, QoSProfile(depth=1))
DECK_REPORT = Topic("deck/report", PointCloud2, RELIABLE)
GUIDANCE_RECORD = Topic("landing/record", PointCloud2, RELIABLE)
SET_POINT_RECORD = Topic("guidance/set_point_record", PointCloud2, RELIABLE)

# Results.
POSE = Topic("ship/pose", PoseWithCovarianceStamped, RELIABLE)
PROTECTION = Topic("ship/protection", DiagnosticArray, RELIABLE)
SHIP_ODOMETRY = Topic("ship/odometry", Odometry, RELIABLE)
VALID = Topic("ship/valid", Bool, RELIABLE)
AIRCRAFT_ODOMETRY = Topic("aircraft/odometry", Odometry, RELIABLE)
GUIDANCE = Topic("landing/guidance", DiagnosticArray, RELIABLE)
WAVE_OFF = Topic("landing/wave_off", Bool, RELIABLE)
VERTICAL_WAVE_OFF = Topic("landing/vertical_wave_off", Bool, RELIABLE)
DECK_MOTION = Topic("deck/motion", DiagnosticArray, RELIABLE)
DECK_FORECAST = Topic("deck/forecast", PointCloud2, RELIABLE)
DECK_WINDOW = Topic("deck/window", Float32, RELIABLE)
SET_POINT = Topic("guidance/set_point", TwistStamped, RELIABLE)
HEADING = Topic("guidance/heading", Float32, RELIABLE)
PHASE = Topic("guidance/phase", String, RELIABLE)

# The autopilot's link.
MAVLINK = Topic(LINK_TOPIC, PointCloud2, RELIABLE)
ARMED = Topic("autopilot/armed", Bool, RELIABLE)

# For RViz.
MARKERS = Topic("view/markers", MarkerArray, LATCHED)
PATH = Topic("view/path", Path, RELIABLE)
OVERLAY = Topic("view/overlay", Image, FEW_IMAGES)

# Playback.
PLAYBACK_START = Topic("playback/start", TimeReference, LATCHED)
TRUTH = Topic("playback/truth", PoseStamped, RELIABLE)
LANDING = Topic("playback/landing", PointCloud2, RELIABLE)
CLOCK = Topic("/clock", Clock, RELIABLE)


def of_camera(topic: Topic, source: str) -> Topic:
    """As seen from outside a further camera's namespace."""
    return Topic(f"{source}/{topic.name}", topic.message_type, topic.qos) if source else topic


def check_silence_s(rig: str) -> float | None:
    """One of several cameras asks the networks nothing while another shows the ship to be out of its view."""
    return None if rig else CHECK_SILENCE_S


def as_sensor(topic: Topic) -> Topic:
    return Topic(topic.name, topic.message_type, SENSOR)
