"""Muon (Jordan et al. 2024) for convolutions. torch's own takes only matrices, always in bfloat16."""

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    def __init__(
        self, kernels: list[Tensor], lr: float, weight_decay: float, bfloat16: bool, momentum: float = 0.92
    ) -> None:
        self._precision = torch.bfloat16 if bfloat16 else torch.float32
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                if not (state := self.state[kernel]):
                    state["average"] = torch.zeros_like(kernel)
                average = state["average"]
                average.lerp_(kernel.grad, 1 - group["momentum"])
                ahead = kernel.grad.lerp(average, group["momentum"])
                direction = _orthogonalise(ahead.flatten(1).to(self._precision))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(direction.view(kernel.shape), alpha=group["lr"])


def _orthogonalise(matrix: Tensor) -> Tensor:
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=-4.7750, alpha=2.0315), matrix, beta=3.4445)
    return matrix
