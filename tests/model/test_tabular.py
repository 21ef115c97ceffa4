from html.parser import HTMLParser

import networkx as nx
import numpy as np
import pytest

import cavity
from cavity import epidemic, generators, linear
from cavity.numerics.executors import InThisThread

LABELS = ["<script>x</script>", ("a", 1), 3]


def chain():
    graph = nx.path_graph(LABELS)
    nx.set_edge_attributes(graph, 0.5, "weight")
    return cavity.ising(graph, 0.2)


def test_a_result_keeps_its_labels_in_frames_and_graphs():
    result = cavity.infer(chain())
    frame, graph = result.to_pandas(), result.to_networkx()
    assert frame["variable"][::2].tolist() == list(graph) == LABELS
    assert frame["state"].tolist() == result.to_polars()["state"].to_list() == [-1, 1] * 3
    assert frame["probability"][3] == graph.nodes["a", 1]["marginal"][1] == result.marginals["a", 1][1]
    assert graph.edges[3, ("a", 1)]["correlation"] == pytest.approx(result.correlation(3, ("a", 1)))
    assert np.asarray(result.correlations).tolist() == result.correlations.to_pandas()["value"].tolist()


def test_a_fits_graph_is_its_model():
    fit = cavity.learn_ising(dict(zip("xyz", cavity.sample(chain(), 500).T, strict=True)), "mf")
    graph = fit.to_networkx()
    again = cavity.ising(graph, dict(graph.nodes(data="field")))
    assert cavity.infer(again).marginals["y"] == pytest.approx(cavity.infer(fit.model).marginals["y"])


def test_a_familys_graph_has_its_best_distant_pairs():
    fit = cavity.learn_potts(["GACACAA", "CAAAGAG", "AAGAUAC", "UAUAAAU", "GAUACAA", "CAGAGAG"], "mf")
    expected = {(i, j, score) for i, j, score in fit.contacts() if j - i >= 5}
    assert set(fit.to_networkx().edges(data="score")) == expected


RESULTS = {
    "result": lambda: cavity.infer(chain(), "gibbs"),
    "large": lambda: cavity.infer(generators.spin_glass(generators.lattice((5, 5)), 0.3)).correlations,
    "mode": lambda: cavity.most_probable(chain()),
    "comparison": lambda: cavity.compare(chain(), ["bp", "lcbp"]),
    "fit": lambda: cavity.learn_ising(cavity.sample(chain(), 200), "mf"),
    "family": lambda: cavity.learn_potts(["GAC", "CAG", "AAU"], "mf"),
    "risks": lambda: epidemic.risk({"i": LABELS[:1], "j": ["b"], "day": [0]}, None),
    "simulation": lambda: epidemic.simulate(epidemic.Scenario(200, 4), "none"),
    "estimate": lambda: linear.estimate([[1, 2]], [1], linear.Gaussian(), 1),
    "sweep": lambda: cavity.sweep(lambda x: {"y": 1 / x}, cavity.grid(x=[2, 0]), executor=InThisThread(), strict=False),
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_is_a_table_whose_text_is_not_markup(name):
    result, tags, page = RESULTS[name](), [], HTMLParser()
    page.handle_starttag = lambda tag, _: tags.append(tag)
    page.feed(result._repr_html_())
    rows, columns = result.to_polars().shape
    assert result.to_pandas().shape == (rows, columns)
    assert set(tags) <= {"div", "p", "b", "table", "tr", "th", "td"}
    assert tags.count("td") == min(rows, 12) * columns > 0
