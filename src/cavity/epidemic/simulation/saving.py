"""A simulation's curves as files."""

import json
from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from cavity.epidemic.simulation.scenario import Simulation
from cavity.formats.files import PathLike, for_extension
from cavity.formats.results import format_table


def format_curves_json(simulation: Simulation) -> str:
    curves = {name: np.asarray(values).tolist() for name, values in simulation.columns().items()}
    return json.dumps({"ranker": simulation.ranker, "scenario": asdict(simulation.scenario), **curves}) + "\n"


def curves_formatter_for(path: PathLike) -> Callable[[Simulation], str]:
    return for_extension(path, {".csv": format_table, ".json": format_curves_json}, "a table of curves")
