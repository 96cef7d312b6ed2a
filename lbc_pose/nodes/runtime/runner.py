"""Runs nodes in this process until Ctrl-C."""

import gc
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import rclpy
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from lbc_pose.errors import InputError
from lbc_pose.nodes.runtime.base import BaseNode
from lbc_pose.nodes.runtime.environment import (
    EXIT_BAD_INPUT,
    end_with_launcher,
    log_arguments,
    prepare_process,
)
from lbc_pose.nodes.runtime.late_code import late_code_told


class Placed(NamedTuple):
    """A node with ROS arguments of its own, which win over the process's."""

    node_class: type[BaseNode]
    arguments: tuple[str, ...] = ()


type Nodes = Mapping[type[BaseNode] | Placed, Mapping[str, Any]]  # each with its parameters


def open_context(arguments: list[str]) -> rclpy.Context:
    prepare_process()
    context, arguments = rclpy.Context(), [*arguments, *log_arguments()]
    # rclpy's own handlers would end ROS before the nodes have stopped their devices.
    rclpy.init(args=arguments, context=context, signal_handler_options=SignalHandlerOptions.NO)
    return context


@contextmanager
def started(
    parameters: Nodes, arguments: list[str] | None = None, context: rclpy.Context | None = None
) -> Iterator[tuple[Executor, list[Any]]]:
    """Connected nodes, and the executor to spin them with. `arguments` are for a new context."""
    context = context or open_context(sys.argv if arguments is None else arguments)
    with ExitStack() as stack:
        stack.callback(context.try_shutdown)
        executor = SingleThreadedExecutor(context=context)
        nodes = []
        for key, values in parameters.items():
            node_class, own_arguments = key if isinstance(key, Placed) else Placed(key)
            overrides = [Parameter(name, value=value) for name, value in values.items()]
            try:
                node = node_class(context=context, parameter_overrides=overrides, cli_args=[*own_arguments])
            except (InputError, OSError) as error:
                raise InputError(f"{node_class.NAME}: {error}") from error
            stack.callback(node.destroy_node)
            stack.callback(node.close)
            executor.add_node(node)
            nodes.append(node)
        outputs = [output for node in nodes for output in node.outputs]
        for node in nodes:
            node.connect(outputs, alone=len(nodes) == 1)
        yield executor, nodes


def run_nodes(parameters: Nodes, context: rclpy.Context | None = None) -> int:
    """The process's exit status."""
    stop = threading.Event()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        end_with_launcher()
        with started(parameters, context=context) as (executor, nodes), late_code_told():
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: stop.set())
            gc.freeze()  # a full collection over the imported libraries would stall several frames
            while not (stop.is_set() or any(node.finished for node in nodes)):
                executor.spin_once()
    except InputError as error:
        print(f"lbc-pose: {error}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        pass
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):  # a launcher repeats the terminal's Ctrl-C
            signal.signal(number, signal.SIG_IGN)
    return 0


def run_node(node_class: type[BaseNode]) -> int:
    return run_nodes({node_class: {}})
