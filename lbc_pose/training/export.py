"""Turns a trained network into the ONNX file that flies."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import nn

from lbc_pose.files import atomic_path
from lbc_pose.perception.patches import CROP_SIDE


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, patches: np.ndarray) -> None:
        self._inputs = ({"patch": patch[None]} for patch in patches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


def to_onnx(network: nn.Module, any_size: bool) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    sides = {axis: 16 * torch.export.Dim(f"blocks_{axis}", min=2, max=512) for axis in (2, 3)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            (torch.zeros(1, 1, CROP_SIDE, CROP_SIDE),),
            input_names=["patch"],
            dynamic_shapes=(sides,) if any_size else None,
            verbose=False,
        )
    model = program.model_proto  # type: ignore[union-attr]
    for part in (*model.graph.node, model.graph):
        del part.metadata_props[:]  # stack traces, with the trainer's paths in them
    return model


def save(model: onnx.ModelProto, path: Path, fingerprint: str, samples: np.ndarray | None = None) -> None:
    """Given `samples` of its input, the inner layers are saved as 8-bit integers, which run faster."""
    onnx.helper.set_model_props(model, {"fingerprint": fingerprint})
    with atomic_path(path) as scratch:
        onnx.save(model, scratch)
        if samples is None:
            return
        first, *_, last = (node.name for node in model.graph.node if node.op_type == "Conv")
        quantization.quant_pre_process(scratch, scratch, skip_optimization=True, skip_symbolic_shape=True)
        quantization.quantize_static(
            scratch,
            scratch,
            _Samples(samples),
            per_channel=True,
            reduce_range=True,  # or sums overflow on processors without VNNI
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=[first, last],
        )
