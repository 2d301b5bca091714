"""Shows a buffer that no longer changes, such as a file's."""

import contextlib
import secrets
import signal
import threading
import webbrowser
from urllib.parse import urlencode

from ..probe.keeping import Unkept
from ..probe.probe import Probe
from ..probe.subject import Subject
from ..stores.store import Store
from .foreign import ForeignSource
from .learners import Learner
from .local import link_to


def view(store: Store, name: str, *, open_browser: bool) -> None:
    """Answers the dashboard's look-ups until Ctrl-C, or until the run is closed there."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    source = ForeignSource(store, name[:200], Learner())
    source.step = store.added
    with link_to(None, None, "file", secrets.token_urlsafe()) as link:
        probe = Probe(link, Subject(link.run_id, source, store), Unkept(), [], state="paused")
        link.wait_until_listed()
        server, token = link.address
        url = f"{server}/{'?' + urlencode({'token': token}) if token else ''}#run={link.run_id}"
        with contextlib.suppress(KeyboardInterrupt):
            print(f"Replayscope shows it at {url}  (Ctrl-C closes it)", flush=True)
            if open_browser:
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            probe.busy()
        probe.end("finished")
