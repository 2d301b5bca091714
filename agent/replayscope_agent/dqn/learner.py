"""The DQN update."""

import copy
from typing import Any, NamedTuple, Protocol

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..config import AgentSettings
from .adam import FlatAdam

Array = NDArray[Any]


class Inputs(NamedTuple):
    """A batch as the network takes it: float32 features, and actions counted from 0."""

    features: Array
    action: Array
    reward: Array
    next_features: Array
    discount: Array
    weight: Array


class Fit(NamedTuple):
    """How well the network fitted a batch just before it was updated on it."""

    loss: float
    q: Array
    target: Array


class Learner(Protocol):
    network: nn.Module

    def greedy(self, features: Array) -> list[int]: ...

    def update(self, inputs: Inputs, learning_rate: float) -> Fit: ...

    def sync_target(self) -> None: ...


class AutogradLearner:
    """Learns any network on any device."""

    def __init__(self, network: nn.Module, settings: AgentSettings, device: torch.device) -> None:
        self.network = network.to(device)
        self._target = copy.deepcopy(self.network).requires_grad_(False)
        self._settings, self._device = settings, device
        self._parameters = list(self.network.parameters())
        self._optimizer = FlatAdam(self._parameters, settings.max_grad_norm)

    @torch.inference_mode()
    def greedy(self, features: Array) -> list[int]:
        values: Tensor = self.network(torch.as_tensor(features, device=self._device))
        return values.argmax(dim=1).tolist()

    def update(self, inputs: Inputs, learning_rate: float) -> Fit:
        tensors = (torch.as_tensor(column, device=self._device) for column in inputs)
        results = self.descend(learning_rate, *tensors).cpu().numpy()
        q, target = results[1:].reshape(2, -1)
        return Fit(float(results[0]), q, target)

    def descend(
        self,
        learning_rate: float,
        features: Tensor,
        action: Tensor,
        reward: Tensor,
        next_features: Tensor,
        discount: Tensor,
        weight: Tensor,
    ) -> Tensor:
        """Take one step without waiting for the device. Returns the loss, Qs and targets in one."""
        with torch.no_grad():
            next_values = self._target(next_features)
            chooser = self.network(next_features) if self._settings.double else next_values
            best = chooser.argmax(dim=1, keepdim=True)
            target = reward + discount * next_values.gather(1, best).squeeze(1)
        q = self.network(features).gather(1, action.unsqueeze(1)).squeeze(1)
        if self._settings.loss == "huber":
            losses = nn.functional.huber_loss(q, target, reduction="none")
        else:
            losses = nn.functional.mse_loss(q, target, reduction="none")
        loss = (weight * losses).mean()
        self._optimizer.step(torch.autograd.grad(loss, self._parameters), learning_rate)
        return torch.cat([loss.detach().unsqueeze(0), q.detach(), target])

    def sync_target(self) -> None:
        self._target.load_state_dict(self.network.state_dict())
