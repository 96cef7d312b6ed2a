"""The benchmark's yardstick: one image hop between two plain rclpy nodes in two processes."""

import multiprocessing
import time
from multiprocessing.connection import Connection

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from lbc_pose.formats.messages import stamp_ns_of
from lbc_pose.nodes.messages.conversions import header, image_message
from lbc_pose.nodes.runtime.environment import keep_freed_memory

TOPIC = "bare_hop/image"


def bare_hop_ms(shape: tuple[int, int], rate: float, count: int, tuned: bool) -> np.ndarray:
    """Of each image that arrived. `tuned` gives both processes our allocator settings."""
    fresh = multiprocessing.get_context("spawn")
    results, sender = fresh.Pipe(duplex=False)
    processes = [
        fresh.Process(target=_send, args=(shape, rate, count, tuned), daemon=True),
        fresh.Process(target=_receive, args=(sender, count, tuned), daemon=True),
    ]
    for process in processes:
        process.start()
    sender.close()
    latencies = results.recv()
    for process in processes:
        process.join()
    return np.array(latencies) / 1e6


def _node(name: str, tuned: bool) -> Node:
    if tuned:
        keep_freed_memory()
    rclpy.init(args=[])
    return rclpy.create_node(name)


def _send(shape: tuple[int, int], rate: float, count: int, tuned: bool) -> None:
    publisher = _node("sender", tuned).create_publisher(Image, TOPIC, qos_profile_sensor_data)
    message = image_message(np.zeros(shape, np.uint8), header(0, ""))
    while not publisher.get_subscription_count():
        time.sleep(0.1)
    time.sleep(0.5)
    for _ in range(count):
        message.header = header(time.time_ns(), "")
        publisher.publish(message)
        time.sleep(1 / rate)
    rclpy.shutdown()


def _receive(results: Connection, count: int, tuned: bool) -> None:
    latencies: list[int] = []
    node, counted = _node("receiver", tuned), []

    def on_image(image: Image) -> None:
        latencies.append(time.time_ns() - stamp_ns_of(image.header))

    node.create_subscription(Image, TOPIC, on_image, qos_profile_sensor_data)
    node.create_timer(1.0, lambda: counted.append(len(latencies)))
    executor = rclpy.get_global_executor()
    executor.add_node(node)
    while len(latencies) < count and not (len(counted) > 1 and counted[-1] == counted[-2] > 0):
        executor.spin_once()
    results.send(latencies)
    rclpy.shutdown()
