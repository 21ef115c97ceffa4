import numpy as np
import pytest

import cavity
from cavity import generators
from cavity.plots.pictures import render
from tests.models import TREES, glass, potts_glass


@pytest.mark.parametrize("model", [TREES["mixed"], TREES["no variables"], cavity.FactorGraph([30, 2])])
def test_the_bars_of_a_variable_sum_to_one(model):
    figure = cavity.plot_marginals(cavity.infer(model))
    assert sum(bar.get_width() for bar in figure.axes[0].patches) == pytest.approx(len(model.variables))
    assert render(figure, "svg").startswith(b"<?xml")


@pytest.mark.parametrize("model", [glass(8), potts_glass(generators.lattice((8, 8)))])
def test_a_histogram_counts_every_variable(model):
    figure = cavity.plot_marginals(cavity.infer(model, "bp"))
    assert np.sum([bar.get_height() for bar in figure.axes[0].patches]) == 64
