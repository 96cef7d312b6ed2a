"""Messages and bags as other people's drivers and recorders make them."""

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.rosbag2.enums import CompressionFormat, CompressionMode

from lbc_pose.formats.filling import fill_camera_info, fill_transform
from lbc_pose.recordings.bags.storage import TRANSFORMS, typestore
from lbc_pose.recordings.bags.writer import blank, stamped


def image_message(pixels, encoding, stamp_ns=0, padding=0, big_endian=False):
    message = stamped("sensor_msgs/msg/Image", stamp_ns, "optical")
    ordered = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">" if big_endian else "<"))
    rows = np.pad(ordered.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)), constant_values=99)
    message.height, message.width, message.step = *pixels.shape[:2], rows.shape[1]
    message.encoding, message.is_bigendian, message.data = encoding, int(big_endian), rows.ravel()
    return message


def info_message(camera, stamp_ns=0, binning=0, roi=(0, 0, 0, 0)):
    message = stamped("sensor_msgs/msg/CameraInfo", stamp_ns, "optical")
    fill_camera_info(message, camera)
    message.binning_x = message.binning_y = binning
    message.roi.x_offset, message.roi.y_offset, message.roi.width, message.roi.height = roi
    return message


def range_message(metres, stamp_ns=0, frame_id="beam"):
    message = stamped("sensor_msgs/msg/Range", stamp_ns, frame_id)
    message.min_range, message.max_range, message.range = 1.0, 5000.0, metres
    return message


def transforms_message(*links):
    """Each link is (parent, child, parent_from_child)."""
    transforms = [blank("geometry_msgs/msg/TransformStamped") for _ in links]
    for transform, link in zip(transforms, links, strict=True):
        fill_transform(transform, 0, *link)
    return typestore().types[TRANSFORMS](transforms)


def write_bag(folder, messages, storage="MCAP", compression="NONE", store=None):
    """`messages` holds (topic, time of recording, message)."""
    store, connections = store or typestore(), {}
    writer = Writer(folder, version=8, storage_plugin=StoragePlugin[storage])
    writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        for topic, logged_ns, message in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
            writer.write(connections[topic], logged_ns, store.serialize_cdr(message, message.__msgtype__))
    return folder
