"""Loss-adjusted prioritization (Fujimoto et al. 2020), as a sampler plug-in.

A step's priority is max(|TD error|, 1) ** 0.4. With a Huber loss that needs no importance weights.

    pip install ./examples/loss_adjusted
    replayscope train --preset cartpole --set buffer.kind=lap --set agent.loss=huber
"""

import numpy as np
from numpy.typing import NDArray

from replayscope import Prioritized


class LossAdjusted(Prioritized):
    def __init__(self) -> None:
        super().__init__(alpha=0.4, beta=0, epsilon=0)

    def insert(self, slots: NDArray[np.int64], errors: NDArray[np.float64] | None) -> None:
        super().insert(slots, None if errors is None else np.maximum(errors, 1))

    def update(self, slots: NDArray[np.int64], errors: NDArray[np.float64]) -> None:
        super().update(slots, np.maximum(errors, 1))
