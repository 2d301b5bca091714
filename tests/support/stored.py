"""Metrics put straight into a real history."""

import contextlib

from replayscope.storage import database
from replayscope.storage.folders import RunFolder
from replayscope.storage.series import LAST_STEP, SeriesWriter, Stretch


class StoredSeries:
    def __init__(self, path, name="loss"):
        self.folder, self.name = RunFolder(path), name
        self.rewind(0)

    def rewind(self, count):
        with self.opened() as history:
            self.writer = SeriesWriter(history, self.name, count)

    def opened(self):
        return contextlib.closing(database.open_to_write(self.folder.history))

    def extend(self, steps, values):
        self.writer.extend({"step": [*steps], "value": [*values]})
        with self.opened() as history, history:
            history.execute("INSERT OR IGNORE INTO metrics VALUES (?)", [self.name])
            self.writer.write(history)
        self.writer.committed()
        return self

    def thinned(self, points, start=0, end=LAST_STEP):
        with database.reading(self.folder.history) as history:
            return Stretch(history, self.name, start, end).thinned(points).as_curve(self.name)
