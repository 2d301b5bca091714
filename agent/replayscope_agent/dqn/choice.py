"""The network and the learner that suit a run."""

import torch

from ..config import RunSettings, require_few_weights
from ..envs.task import Task
from ..seeds import Purpose, derive_seed
from .direct import DirectLearner
from .general import GeneralLearner
from .learner import Learner
from .network import Convolutions, QNetwork

# Past this the weights outgrow the caches, and torch's blocked matrix products catch up.
MOST_DIRECT_WEIGHTS = 500_000


def make_learner(settings: RunSettings, task: Task, device: torch.device) -> Learner:
    codec, stack, agent = task.codec, settings.buffer.frame_stack, settings.agent
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(settings.seed, Purpose.WEIGHTS))
        inputs = Convolutions(codec.screen, stack) if codec.screen else codec.width * stack
        width = inputs if isinstance(inputs, int) else inputs.outputs
        require_few_weights((width, *agent.hidden, task.action_count))
        network = QNetwork(inputs, agent.hidden, task.action_count, dueling=agent.dueling)
    is_small = sum(part.numel() for part in network.parameters()) <= MOST_DIRECT_WEIGHTS
    if device.type == "cpu" and is_small and not codec.screen:
        return DirectLearner(network, agent)
    return GeneralLearner(network, agent, device)
