"""PyTorch's fused AdamW, without its optimiser class, which takes as long to import as a few-shot run takes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

_MOMENTS = ("exp_avg", "exp_avg_sq", "step")
_AS_THE_CLASS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}


class AdamW:
    """Its state has the form of `torch.optim.AdamW`'s, in which checkpoints hold it."""

    def __init__(self, groups: Sequence[Sequence[nn.Parameter]], weight_decay: float) -> None:
        self._groups, self._weight_decay = groups, weight_decay
        self._moments: dict[Tensor, tuple[Tensor, ...]] = {
            weights: (torch.zeros_like(weights), torch.zeros_like(weights), weights.new_zeros(()))
            for group in groups
            for weights in group
        }

    @torch.no_grad()
    def step(self, rates: Sequence[float]) -> None:
        """Move each group at its own rate, and clear the gradients."""
        for group, rate in zip(self._groups, rates, strict=True):
            moving: list[Tensor] = [weights for weights in group if weights.grad is not None]
            gradients: list[Any] = [weights.grad for weights in moving]
            means, squares, steps = ([self._moments[weights][part] for weights in moving] for part in range(3))
            settings = {"lr": rate, "weight_decay": self._weight_decay, **_AS_THE_CLASS}
            adamw(moving, gradients, means, squares, [], steps, fused=True, **settings)
            for weights in moving:
                weights.grad = None

    def state_dict(self) -> dict[str, Any]:
        return {"state": dict(enumerate(dict(zip(_MOMENTS, own, strict=True)) for own in self._moments.values()))}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        in_order = list(self._moments.values())
        for number, moments in saved["state"].items():
            for name, own in zip(_MOMENTS, in_order[number], strict=True):
                own.copy_(moments[name])
