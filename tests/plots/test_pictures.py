import io

import pytest

import cavity
from cavity.plots.pictures import render


@pytest.mark.filterwarnings("error")
def test_labels_in_any_script_plot_without_warnings(caplog):
    model = cavity.FactorGraph({"睡眠": ["はい", "아니요"], "café": ["はい", "아니요"]})
    figure = cavity.plot_marginals(cavity.infer(model))
    figure.savefig(io.BytesIO(), format="pdf")
    assert render(figure, "png").startswith(b"\x89PNG")
    assert len(caplog.records) <= 1
