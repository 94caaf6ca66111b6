"""Training settings, and the named presets."""

import math
from dataclasses import dataclass

METHODS = ("prompt", "frozen", "pft", "full")

_FULL_EPOCHS = 10
# Bounds the default length of a run on a very large set, to about five minutes of one core.
_MOST_PASSED_WINDOWS = 600_000
_LEAST_RATE_SHARE = 0.008
# A small batch is mostly overhead, so batches grow, up to this factor, while an epoch keeps this many steps.
_MOST_BATCH_GROWTH, _STEPS_AN_EPOCH = 4, 64


@dataclass(frozen=True)
class Recipe:
    """The defaults are gentle with few shots, and grow with the data. None means "as the backbone has it"."""

    epochs: int | None = None
    """None: as many as `epochs_for` gives."""
    steps: int = 40
    batch_size: int = 32
    """Unless `epochs` is given, it grows for a large set; see `batch_for`."""
    learning_rate: float = 3e-3
    """For the router and the head."""
    prompt_rate: float = 3e-2
    backbone_rate: float = 7e-4
    """For the last two layers with `pft`, and for every other weight with `full`."""
    full_rate_shots: int = 160
    """With fewer windows a class, the rates and the epochs shrink: big steps on few shots learn the recording instead
    of the signal. A recording counts for 16 windows at most."""
    enough_loss: float = 0.005
    """Stop after an epoch whose mean loss is below this, unless `epochs` is given: nothing is left to learn."""
    weight_decay: float = 0.01
    warmup_epochs: float = 0
    router_warmup_epochs: int = 0
    """Epochs at the start in which only the router and the head learn."""
    label_smoothing: float = 0.0
    patience: int | None = None
    """Stop after this many epochs with no better validation loss, and keep the best."""
    prompt_length: int | None = None
    prompt_depth: int | None = None
    top_k: int | None = None
    fresh_prompts: bool = False
    """Draw new prompts, instead of starting from the backbone's."""
    fitted_head: bool = True
    """Start the head from a discriminant analysis of the embeddings, instead of from random weights."""
    augment: bool = True

    def rate_share(self, shots: float) -> float:
        """The factor on all three rates, for this many windows a class."""
        return max(self._plenty(shots) ** 3, _LEAST_RATE_SHARE)

    def batch_for(self, windows: int) -> int:
        """The windows in one step."""
        if self.epochs is not None:
            return self.batch_size
        return min(max(windows // _STEPS_AN_EPOCH, self.batch_size), _MOST_BATCH_GROWTH * self.batch_size)

    def epochs_for(self, windows: int, shots: float) -> int:
        """Up to ten as the windows a class grow, and at least two, or as many as make about `steps` steps."""
        if self.epochs is not None:
            return self.epochs
        grown = min(_FULL_EPOCHS * self._plenty(shots), _MOST_PASSED_WINDOWS / max(windows, 1))
        return max(2, round(grown), round(self.steps / max(1, math.ceil(windows / self.batch_for(windows)))))

    def _plenty(self, shots: float) -> float:
        return min(shots / max(self.full_rate_shots, 1), 1)


PRESETS = {
    "default": Recipe(),
    "paper": Recipe(
        epochs=100,
        learning_rate=1e-3,
        prompt_rate=1e-3,
        backbone_rate=1e-5,
        full_rate_shots=1,
        warmup_epochs=5,
        router_warmup_epochs=2,
        label_smoothing=0.1,
        patience=15,
        prompt_length=16,
        fresh_prompts=True,
        fitted_head=False,
        augment=False,
    ),
}
