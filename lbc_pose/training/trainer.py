"""The resumable training loop."""

import copy
import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from lbc_pose.errors import InputError
from lbc_pose.files import atomic_path, written_together
from lbc_pose.perception.patches import CROP_STRIDE, OVERVIEW_STRIDE
from lbc_pose.training.examples import Examples
from lbc_pose.training.export import save, to_onnx
from lbc_pose.training.feed import TRAINING_STREAM, Diet, batches
from lbc_pose.training.networks import heatmap_loss, heatmap_targets, make_networks
from lbc_pose.training.optimiser import Muon

CHECKPOINT_SECONDS, REPORT_STEPS = 60.0, 50
WARM_UP_STEPS, COOL_DOWN_SHARE = 40, 0.6
# Training shows our ship far more often than a flight can be sure to, and taking another for it costs more
# than missing it. So the exported network wants these odds before it calls a landmark present.
REQUIRED_ODDS = 20.0
QUANTISING_CROPS = 128


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """They slow a CPU's training. Flushed for good, they would crash scipy's k-d tree."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Trainer:
    def __init__(self, examples: Examples, landmark_count: int, fingerprint: str, checkpoint: Path) -> None:
        self._examples, self._fingerprint, self._checkpoint = examples, fingerprint, checkpoint
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._bfloat16 = _has_fast_bfloat16(self.device)
        torch.manual_seed(0)
        torch.backends.cudnn.benchmark = True
        self._networks = make_networks(landmark_count).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        named = dict(self._networks.named_parameters())
        inner = [name for name, value in named.items() if value.ndim == 4 and "head" not in name]
        self._optimisers = [
            Muon([named.pop(name) for name in inner], lr=0.02, weight_decay=0.03, bfloat16=self._bfloat16),
            torch.optim.Adam(named.values(), lr=0.004),
        ]
        self.step = 0

    def start_from(self, weights: Path, same_landmarks: bool = False) -> None:
        """Take over a ship's weights; the layer that names the landmarks only if they are the same."""
        state = self._load(weights)
        if not same_landmarks:
            state = {name: value for name, value in state.items() if "landmarks.head" not in name}
        self._networks.load_state_dict(state, strict=False)

    def resume(self) -> None:
        saved = self._load(self._checkpoint)
        if saved["fingerprint"] != self._fingerprint:
            raise InputError(f"{self._checkpoint} is for another mesh or other landmarks: pass --restart")
        self._networks.load_state_dict(saved["networks"])
        for optimiser, state in zip(self._optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        self.step = saved["step"]

    @_denormals_flushed()
    def train(self, steps: int, pace: float = 1.0) -> None:
        self._networks.train()
        feed = batches(self._examples, self.step, Diet.suiting(self.device, steps), self.device)
        saved_at = time.monotonic()
        losses = []
        with tqdm(
            total=steps, initial=min(self.step, steps), unit="step", smoothing=0.01, mininterval=2
        ) as bar:
            while self.step < steps:
                rate = min((self.step + 1) / WARM_UP_STEPS, 1.0, (1 - self.step / steps) / COOL_DOWN_SHARE)
                losses.append(self._learn(pace * rate, *next(feed)))
                self.step += 1
                if len(losses) == REPORT_STEPS:  # reading a loss waits for the GPU
                    means, losses = torch.stack(losses).mean(0).tolist(), []
                    bar.set_postfix_str("detector {:.3f}, landmarks {:.3f}".format(*means), False)
                bar.update()
                if self.step == steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    self._save()
                    saved_at = time.monotonic()

    @written_together()
    def export(self, folder: Path) -> None:
        self._networks.eval().cpu()
        detector, landmarks = copy.deepcopy(self._networks).values()
        landmarks.get_parameter("head.bias").data -= np.log(REQUIRED_ODDS)
        crops = self._examples.crops(np.random.default_rng(TRAINING_STREAM), QUANTISING_CROPS)[0]
        # The detector is too small to gain by integers.
        save(to_onnx(detector, any_size=True), folder / "detector.onnx", self._fingerprint)
        save(to_onnx(landmarks, any_size=False), folder / "landmarks.onnx", self._fingerprint, crops)
        state = {k: v.half() if v.ndim == 4 else v for k, v in self._networks.state_dict().items()}
        with atomic_path(folder / "weights.pt") as scratch, scratch.open("wb") as file:
            torch.save(state, file)

    def _learn(self, rate: float, overviews: list[Tensor], crops: list[Tensor]) -> Tensor:
        patches, centres, log_cells = overviews
        maps = self._run("detector", patches)
        targets = heatmap_targets(centres, maps.shape[2], maps.shape[3], OVERVIEW_STRIDE)
        size_errors = nn.functional.smooth_l1_loss(
            maps[:, 1:] - log_cells.view(-1, 1, 1, 1), 0 * targets, reduction="none", beta=0.05
        )
        detector_loss = heatmap_loss(maps[:, :1], targets).mean() + 3 * (size_errors * targets).sum() / len(
            maps
        )
        detector_loss.backward()

        patches, points, weights = crops
        maps = self._run("landmarks", patches)
        targets = heatmap_targets(points, maps.shape[2], maps.shape[3], CROP_STRIDE)
        landmark_loss = (heatmap_loss(maps, targets) * weights).sum() / weights.sum()
        landmark_loss.backward()

        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate * optimiser.defaults["lr"]
            optimiser.step()
            optimiser.zero_grad()
        return torch.stack([detector_loss, landmark_loss]).detach()

    def _run(self, name: str, patches: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
            return self._networks[name](patches).float().contiguous()

    def _load(self, path: Path) -> dict:
        try:
            return torch.load(path, self.device, weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise InputError(f"{path} is damaged, or holds more than weights: pass --restart") from error

    def _save(self) -> None:
        state = {
            "fingerprint": self._fingerprint,
            "step": self.step,
            "networks": self._networks.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
        }
        with atomic_path(self._checkpoint) as scratch, scratch.open("wb") as file:
            torch.save(state, file)  # given a path, torch does not name a full disk


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Older releases of torch cannot tell.
    return hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
