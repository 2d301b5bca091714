"""Adam with gradient clipping, over all of a network's parameters at once.

For a small network, torch.optim's work for each tensor costs more than the arithmetic.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


class FlatAdam:
    def __init__(self, parameters: Sequence[nn.Parameter], max_grad_norm: float) -> None:
        """Moves the parameters into one vector, of which they become views."""
        self._weights = nn.utils.parameters_to_vector(parameters).detach()
        nn.utils.vector_to_parameters(self._weights, parameters)
        self._mean, self._square = torch.zeros_like(self._weights), torch.zeros_like(self._weights)
        self._max_grad_norm = max_grad_norm
        self._steps = 0

    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        gradient = torch.cat([part.reshape(-1) for part in gradients])
        if self._max_grad_norm:
            excess = torch.linalg.vector_norm(gradient).div_(self._max_grad_norm)
            gradient.div_(excess.clamp_(min=1))
        self._steps += 1
        self._mean.lerp_(gradient, 1 - BETA_1)
        self._square.lerp_(gradient.square_(), 1 - BETA_2)
        spread_bias = math.sqrt(1 - BETA_2**self._steps)
        spread = self._square.sqrt().add_(EPSILON * spread_bias)
        size = learning_rate * spread_bias / (1 - BETA_1**self._steps)
        self._weights.addcdiv_(self._mean, spread, value=-size)
