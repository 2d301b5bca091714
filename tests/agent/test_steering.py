import pytest

from replayscope_agent.config import RunSettings, validate
from replayscope_agent.errors import SettingsError
from replayscope_agent.steering import steered
from watching import Watched

FALLING = {"exploration_final": 0, "exploration_steps": 100, "learning_rate_decay": 1}


def halfway():
    """At step 50, with ε at 0.5, β at 0.55 and the learning rate at 0.00075."""
    return Watched(50, total_steps=200, agent=FALLING)


@pytest.mark.parametrize(
    ("changes", "now", "later"),
    [
        ({"exploration_start": 0.8}, 0.8, 0.6),
        ({"exploration_final": 0.3}, 0.5, 0.4),
        ({"exploration_steps": 250}, 0.5, 0.45),
        ({"exploration_start": 0.2, "exploration_final": 0.2}, 0.2, 0.2),
        ({"learning_rate": 0.1}, 0.5, 0.25),
    ],
)
def test_exploration_goes_on_from_the_step_of_the_change(changes, now, later):
    watched = halfway()
    watched.trainer.steer({"agent": changes})
    assert watched.trainer.epsilon == pytest.approx(now)
    watched.step(25)
    assert watched.trainer.epsilon == pytest.approx(later)


def test_once_exploration_has_ended_a_new_final_value_holds_at_once():
    trainer = Watched(120, agent=FALLING).trainer
    trainer.steer({"agent": {"exploration_final": 0.3}})
    assert trainer.epsilon == 0.3


def test_alpha_beta_and_the_learning_rate_reach_the_sampler_and_the_learner():
    watched = halfway()
    trainer = watched.trainer
    trainer.steer({"buffer": {"alpha": 0, "beta": 0.1}, "agent": {"learning_rate": 0.3}})
    assert trainer.buffer.probabilities(range(50)) == pytest.approx([1 / 50] * 50)
    before = trainer.learner.weights.network.head.bias.detach().clone()
    watched.step(2)
    assert (trainer.learner.weights.network.head.bias - before).abs().max() > 0.05
    watched.step(73)
    assert (trainer.beta, trainer.learning_rate) == pytest.approx((0.55, 0.15))
    assert trainer.changes == [
        (50, "buffer.alpha", 0),
        (50, "buffer.beta", 0.1),
        (50, "agent.learning_rate", 0.3),
    ]


def test_a_change_before_the_first_step_is_the_same_as_that_setting():
    changes = {"buffer": {"alpha": 1, "beta": 0}, "agent": {"exploration_steps": 20}}
    changed = Watched(0)
    changed.trainer.steer(changes)
    changed.step(60)
    assert changed.trainer.weights_sha256() == Watched(60, **changes).trainer.weights_sha256()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "seed: It cannot change during a run"),
        ({"buffer": {"capacity": 9}}, "buffer.capacity: It cannot change"),
        ({"env_kwargs": {"bits": 3}}, "env_kwargs.bits: It cannot change"),
        ({"buffer": {"alhpa": 1}}, "Did you mean buffer.alpha"),
        ({"alpha": 1}, "Did you mean buffer.alpha"),
        ({"buffer.alpha": 1}, "Nest it, as in"),
        ({"buffer": {"beta": 2}}, "buffer.beta: It should be less than or equal to 1"),
        ({"agent": {"learning_rate": None}}, "agent.learning_rate: It should be a number"),
    ],
)
def test_a_change_that_cannot_be_made_says_why(changes, message):
    with pytest.raises(SettingsError, match=message):
        steered(RunSettings(), changes)


def test_a_uniform_buffer_has_no_alpha():
    with pytest.raises(SettingsError, match="this buffer is ring"):
        steered(validate({"buffer": {"kind": "ring"}}), {"buffer": {"alpha": 1}})
