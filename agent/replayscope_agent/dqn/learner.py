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
    next_value: Array  # what the target bootstrapped from
    values: Array  # Q for every action


class Learner(Protocol):
    network: nn.Module

    def greedy(self, features: Array) -> list[int]: ...

    def values(self, features: Array) -> Array:
        """Q for every action."""

    def next_value(self, next_features: Array) -> Array:
        """What an update would now bootstrap from."""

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

    @torch.inference_mode()
    def values(self, features: Array) -> Array:
        values: Tensor = self.network(torch.as_tensor(features, device=self._device))
        return values.cpu().numpy()

    @torch.inference_mode()
    def next_value(self, next_features: Array) -> Array:
        return self._bootstrap(torch.as_tensor(next_features, device=self._device)).cpu().numpy()

    def _bootstrap(self, next_features: Tensor) -> Tensor:
        next_values: Tensor = self._target(next_features)
        chooser = self.network(next_features) if self._settings.double else next_values
        return next_values.gather(1, chooser.argmax(dim=1, keepdim=True)).squeeze(1)

    def update(self, inputs: Inputs, learning_rate: float) -> Fit:
        tensors = (torch.as_tensor(column, device=self._device) for column in inputs)
        results = self.descend(learning_rate, *tensors).cpu().numpy()
        columns = results[1:].reshape(-1, len(inputs.action))
        return Fit(float(results[0]), columns[0], columns[1], columns[2], columns[3:].T)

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
        """Take one step without waiting for the device. Returns all of a Fit in one vector."""
        with torch.no_grad():
            next_value = self._bootstrap(next_features)
            target = reward + discount * next_value
        values = self.network(features)
        q = values.gather(1, action.unsqueeze(1)).squeeze(1)
        if self._settings.loss == "huber":
            losses = nn.functional.huber_loss(q, target, reduction="none")
        else:
            losses = nn.functional.mse_loss(q, target, reduction="none")
        loss = (weight * losses).mean()
        self._optimizer.step(torch.autograd.grad(loss, self._parameters), learning_rate)
        with torch.no_grad():
            return torch.cat([loss.unsqueeze(0), q, target, next_value, values.T.flatten()])

    def sync_target(self) -> None:
        self._target.load_state_dict(self.network.state_dict())
