"""How a long run outlives its process. The world is cheap to replay, so only the choices and the ranker are kept."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from cavity.epidemic.simulation.rankers import Ranker, Resumable
from cavity.errors import InputError
from cavity.formats.archives import Arrays, reading_archive, write_archive
from cavity.formats.files import PathLike, require_writable
from cavity.numerics.arrays import Ints, Ragged, starts_of

_KIND, _VERSION = "simulation checkpoint", 1
_LEAST_SECONDS = 1.0
_WORK_FOR_EACH_SAVE = 20


class Checkpoint:
    """Without a path it keeps nothing."""

    def __init__(self, path: PathLike | None, run: dict[str, Any], ranker: Ranker | None) -> None:
        # NumPy's numbers are not JSON's.
        self._path, self._run, self._ranker = path, json.loads(json.dumps(run, default=np.generic.item)), ranker
        self.choices: list[Ints] = []
        """Whom the ranker had tested on each day so far."""
        if path:
            require_writable(path)
            if Path(path).exists():
                self._load(path)
        self._due = time.monotonic() + _LEAST_SECONDS

    def _load(self, path: PathLike) -> None:
        with reading_archive(path, _KIND, _VERSION) as (header, arrays):
            for name in (name for name, value in self._run.items() if header["run"][name] != value):
                raise InputError(f"This is from a run with another {name}. Give the same options, or another file.")
            chosen = Ragged(arrays["starts"], arrays["chosen"].astype(np.int64, casting="safe"))
            if ((chosen.values < 0) | (chosen.values >= self._run["population"])).any():
                raise ValueError("chosen")
            self.choices = [chosen.row(day) for day in range(chosen.rows)]
            if isinstance(self._ranker, Resumable):
                own = {name.removeprefix("ranker."): arrays[name] for name in arrays if name.startswith("ranker.")}
                self._ranker.restore(own)

    def add(self, chosen: Ints, is_last: bool) -> None:
        self.choices.append(chosen)
        if self._path and (is_last or time.monotonic() >= self._due):
            began = time.monotonic()
            own: Arrays = self._ranker.snapshot() if isinstance(self._ranker, Resumable) else {}
            arrays = {f"ranker.{name}": array for name, array in own.items()}
            arrays["starts"] = starts_of(np.array([len(day) for day in self.choices]))
            arrays["chosen"] = np.concatenate(self.choices)
            write_archive(self._path, _KIND, _VERSION, {"run": self._run}, arrays)
            self._due = time.monotonic() + max(_LEAST_SECONDS, _WORK_FOR_EACH_SAVE * (time.monotonic() - began))
