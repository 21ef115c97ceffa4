"""A simulation's curves as files."""

import json
from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import polars as pl

from cavity.epidemic.simulation.scenario import Simulation
from cavity.formats.files import PathLike, for_extension


def format_curves_json(simulation: Simulation) -> str:
    curves = {name: np.asarray(values).tolist() for name, values in simulation.columns().items()}
    return json.dumps({"ranker": simulation.ranker, "scenario": asdict(simulation.scenario), **curves}) + "\n"


def format_curves_csv(simulation: Simulation) -> str:
    return pl.DataFrame(simulation.columns()).write_csv()


def curves_formatter_for(path: PathLike) -> Callable[[Simulation], str]:
    return for_extension(path, {".csv": format_curves_csv, ".json": format_curves_json}, "a table of curves")
