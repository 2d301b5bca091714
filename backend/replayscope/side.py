"""The loop of a side process, which does for the server what needs Gymnasium, Numba or torch.

Each line on standard input is a call, and gets one line in answer.
"""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from replayscope_agent.errors import describe_failure

from . import protocol


def leave_signals_to_the_server() -> None:
    """Ctrl-C and a closing terminal reach the whole process group."""
    for name in ("SIGINT", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)


def serve(load_handlers: Callable[[], Mapping[str, Callable[..., Any]]]) -> None:
    """Answer calls until the server closes our input. A ValueError is the caller's fault."""
    leave_signals_to_the_server()
    # Whatever a library or an environment prints must stay out of the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    handlers = load_handlers()
    for line in sys.stdin.buffer:
        call = protocol.decode(line)
        try:
            if call["name"] not in handlers:
                raise ValueError(f"There is nothing called {call['name']!r}.")
            answer = protocol.encode({"result": handlers[call["name"]](**call["arguments"])})
        except ValueError as error:
            answer = protocol.encode({"refusal": str(error)})
        except Exception as error:
            traceback.print_exc()
            answer = protocol.encode({"failure": describe_failure(error)})
        answers.write(answer + b"\n")
        answers.flush()
