import json

import numpy as np
import pandas as pd
import pytest

import cavity
from cavity.formats.archives import read_arrays, write_archive
from tests.learning.test_networks import mixed, planted
from tests.learning.test_potts import family, paired

BITS = planted(0, 400, 0.1)[1][:, :5]


def rounded(text):
    return round(float(text), 6)


@pytest.mark.parametrize(
    "learn",
    [
        lambda: cavity.learn_ising(BITS),
        lambda: cavity.learn_ising(dict(zip(["01", 1, ("a", 2), "=b", 2.5], BITS.T, strict=True)), "dc"),
        lambda: cavity.learn(mixed(400)[1], weights=np.linspace(1, 2, 400)),
        lambda: cavity.learn_ising(cavity.Moments([0, 0], [[1, 0.3], [0.3, 1]], "ab")),
    ],
)
def test_a_network_comes_back_whole(tmp_path, learn):
    cavity.write_fit(fit := learn(), tmp_path / "fit.npz")
    back = cavity.read_fit(tmp_path / "fit.npz")
    assert (type(back), back.variables, back.edges(), back.settings) == (
        type(fit),
        fit.variables,
        fit.edges(),
        fit.settings,
    )
    assert back.check()[2:] == pytest.approx(fit.check()[2:])
    for name, each in (("first", fit), ("second", back)):
        cavity.write_fit(each, tmp_path / f"{name}.json", each.data and each.bootstrap(20))
    first, second = ((tmp_path / f"{name}.json").read_text() for name in ("first", "second"))
    assert json.loads(first, parse_float=rounded) == json.loads(second, parse_float=rounded)


@pytest.mark.parametrize("source", [family(), pd.DataFrame(paired())])
def test_a_family_comes_back_whole(tmp_path, source):
    cavity.write_fit(fit := cavity.learn_potts(source, focus="1"), tmp_path / "fit.npz")
    back = cavity.read_fit(tmp_path / "fit.npz")
    assert (back.contacts(), back.summary, back.sample(3)) == (fit.contacts(), fit.summary, fit.sample(3))
    np.testing.assert_array_equal(back.mutations(), fit.mutations())


def test_other_files_are_refused(tmp_path):
    cavity.write_fit(cavity.learn_ising(BITS), path := tmp_path / "fit.npz")
    arrays, whole = read_arrays(path), path.read_bytes()
    for damage, complaint in (
        (lambda: path.write_bytes(whole[:-50]), "not a whole fit"),
        (lambda: np.savez(path, **arrays | {"cells": arrays["cells"] + 2}), "not a whole fit"),
        (lambda: np.savez(path, **arrays | {"J": arrays["J"][1:]}), "not a whole fit"),
        (lambda: write_archive(path, "fit", 2, {}, {}), "Upgrade"),
    ):
        damage()
        with pytest.raises(cavity.InputError, match=complaint):
            cavity.read_fit(path)


def test_an_edge_list_gives_the_model_and_the_graph_back(tmp_path):
    table = dict(zip(["-worry", "01", "1", "poor\nsleep", "e"], BITS.T, strict=True))
    cavity.write_fit(fit := cavity.learn_ising(table), path := tmp_path / "edges.csv", fit.intervals())
    assert list(cavity.read(path).variables) == list(table)
    assert cavity.infer(cavity.read(path)).log_z == pytest.approx(cavity.infer(fit.model).log_z)
    np.testing.assert_array_equal(cavity.learn_ising(table, graph=path).J != 0, fit.J != 0)
