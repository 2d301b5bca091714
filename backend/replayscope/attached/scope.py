"""`attach`, and the scope that it returns. Nothing that goes wrong here reaches the loop."""

import atexit
import html
import os
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

from replayscope_agent.errors import describe_failure

from ..probe.meters import GAUGES
from ..protocol import LONGEST_METRIC_NAME, MOST_METRICS, State, guest_run_id
from ..stores.adapters import store_of
from ..stores.rows import as_array
from .learners import Learner
from .link import warn
from .local import link_to
from .watch import Watch

_OWN_METRICS = frozenset(GAUGES) - {"epsilon", "alpha", "beta", "learning_rate", "largest_q"}
# By their buffers' identities. One buffer has one scope at a time.
_open_scopes: dict[int, "Scope"] = {}


def attach(
    buffer: Any, name: str | None = None, url: str | None = None, token: str | None = None
) -> "Scope":
    """Show a replay buffer in the dashboard, and check it for faults.

    With no `url`, the local server is used, and started if there is none. Raises ValueError if the
    buffer cannot be read. After that, nothing is raised: trouble gives one warning.
    """
    return Scope(buffer, name or Path(sys.argv[0]).stem.strip("-") or "attached", url, token)


class Scope:
    """Made by `attach`. Use it from the thread that changes the buffer."""

    def __init__(
        self,
        buffer: Any,
        name: str,
        url: str | None,
        token: str | None,
        learner: Learner | None = None,
    ) -> None:
        self._buffer, self._url, self._token = buffer, url, token
        self._key, self._process = secrets.token_urlsafe(), os.getpid()
        self._watch = Watch(
            buffer, store_of(buffer), guest_run_id(self._key), str(name)[:200],
            learner or Learner(), self._give_up,
        )  # fmt: skip
        self._is_open = False
        self._warned_of: set[str] = set()
        self._open()
        verb = "will show" if self._link.trouble else "shows"
        print(f"Replayscope {verb} this run at {self.url}", file=sys.stderr, flush=True)
        self._shown_in_cell: int | None = None
        if (cell := _notebook_cell()) is not None:
            sys.modules["IPython"].display.display(self)
            self._shown_in_cell = cell

    def _open(self) -> None:
        if earlier := _open_scopes.get(id(self._buffer)):
            earlier.close()
        self._link = link_to(self._url, self._token, "attached", self._key).__enter__()
        self._is_open, _open_scopes[id(self._buffer)] = True, self
        self._guarded(self._watch.begin, self._link)
        self._link.wait_until_listed()

    @property
    def url(self) -> str:
        """Of this run's page. It leaves out any token, since notebooks and logs get shared."""
        return f"{self._link.address.url}/#run={self._link.run_id}"

    def step(
        self,
        *,
        loss: Any = None,
        episode_return: Any = None,
        ids: Any = None,
        td_errors: Any = None,
        **metrics: Any,
    ) -> None:
        """Call it once in each turn of the loop. It blocks while the run is paused.

        `ids` are the drawn steps, as the buffer numbers them, and `td_errors` has one for each.
        Any other argument is charted as a metric. None stands for no value this turn.
        """
        if not self._is_open:
            return
        watch = self._watch
        try:
            watch.advance()
            if loss is not None or ids is not None or td_errors is not None:
                losses = self._numbers("loss", loss)
                objection = watch.learned(
                    float(losses.mean()) if losses is not None and len(losses) else None,
                    self._numbers("ids", ids, np.int64),
                    self._numbers("td_errors", td_errors),
                )
                if objection:
                    self._warn_once("td_errors", f"td_errors is left out. {objection}")
            if episode_return is not None:
                self._measure("episode_return", episode_return)
            for name, value in metrics.items():
                self._measure(name, value)
            self._attend()
        except Exception as error:
            self._give_up(error)

    def _attend(self) -> None:
        self._watch.attend()
        if self._link.has_left:
            self._let_go()

    def _numbers(self, name: str, given: Any, kind: type = np.float64) -> Any:
        """A flat copy, or None."""
        try:
            return (
                None if given is None else as_array(given).astype(kind, casting="same_kind").ravel()
            )
        except (TypeError, ValueError, RuntimeError):
            wanted = "whole numbers" if kind is np.int64 else "numbers"
            self._warn_once(name, f"{name} is left out, since {given!r:.60} is not {wanted}.")
            return None

    def _measure(self, name: str, given: Any) -> None:
        if name in _OWN_METRICS or len(name) > LONGEST_METRIC_NAME:
            self._warn_once(name, f"the metric name {name!r:.60} is taken or too long. Rename it.")
        elif (values := self._numbers(name, given)) is not None and len(values):
            # Several episodes can end in one turn. Any other array is charted by its mean.
            points = values.tolist() if name == "episode_return" else [float(values.mean())]
            if not all(self._watch.measured(name, point) for point in points):
                self._warn_once(
                    "", f"{name} is left out: a run has {MOST_METRICS} metrics at most."
                )

    def _warn_once(self, about: str, message: str) -> None:
        if about not in self._warned_of:
            self._warned_of.add(about)
            warn(message)

    def _guarded(self, work: Callable[..., None], *arguments: Any) -> None:
        try:
            if self._is_open:
                work(*arguments)
        except Exception as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self._let_go()
        warn(f"it has stopped watching, and training goes on. {describe_failure(error)}")

    def _let_go(self) -> None:
        self._is_open = False
        if _open_scopes.get(id(self._buffer)) is self:
            del _open_scopes[id(self._buffer)]
        self._watch.untap()
        self._link.leave()

    def close(self) -> None:
        """End the run in the dashboard. It is called at exit too."""
        self._end("finished")

    def _end(self, state: State, error: str | None = None) -> None:
        # A forked child has a copy of the scope, and no business ending the run.
        if self._is_open and os.getpid() == self._process:
            try:
                self._guarded(self._watch.end, state, error)
            finally:
                self._let_go()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, _traceback: TracebackType | None
    ) -> None:
        if isinstance(error, Exception):
            self._end("failed", describe_failure(error))
        else:
            self._end("stopped" if kind is KeyboardInterrupt else "finished")

    def __repr__(self) -> str:
        return f"<Replayscope at {self.url}>"

    def _repr_html_(self) -> str | None:
        # A cell that ends in `attach(buffer)` would show it twice.
        if self._shown_in_cell is not None and self._shown_in_cell == _notebook_cell():
            return None
        url = html.escape(self.url)
        return (
            f'<iframe src="{url}" title="Replayscope" width="100%" height="800" '
            f'style="border: 0"></iframe><a href="{url}" target="_blank">Open in a tab</a>'
        )


def _notebook_cell() -> int | None:
    shell = (ipython := sys.modules.get("IPython")) and ipython.get_ipython()
    return shell.execution_count if shell and hasattr(shell, "kernel") else None


@atexit.register
def _close_all() -> None:
    # The interpreter keeps the exception that ended the program.
    error = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
    for scope in [*_open_scopes.values()]:
        scope.__exit__(error and type(error), error, None)
