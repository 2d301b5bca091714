"""The Q-network."""

import hashlib
from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


class QNetwork(nn.Module):
    """A ReLU network from features to one value for each action."""

    def __init__(self, inputs: int, hidden: Sequence[int], actions: int, *, dueling: bool) -> None:
        super().__init__()
        widths = [inputs, *hidden]
        self.body = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        # With dueling, the last output is the state's value and the rest are advantages.
        self.head = nn.Linear(widths[-1], actions + dueling)
        self.dueling = dueling

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.body:
            features = layer(features).relu()
        outputs: Tensor = self.head(features)
        if not self.dueling:
            return outputs
        advantages = outputs[:, :-1]
        return outputs[:, -1:] + advantages - advantages.mean(dim=1, keepdim=True)


def weights_sha256(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()
