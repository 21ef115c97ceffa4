"""Bayesian networks in XMLBIF 0.3."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from cavity.errors import InputError
from cavity.formats.networks import Conditional, Network, probabilities
from cavity.model.factor_graph import FactorGraph

_LINE = "line"


def parse_xmlbif(text: str) -> FactorGraph:
    root, network = _tree(text), Network()
    if (count := len(list(root.iter("NETWORK")))) != 1:
        raise InputError(f"An XMLBIF file has one NETWORK element, and this has {count}.")
    for variable in root.iter("VARIABLE"):
        line = int(variable.attrib[_LINE])
        if (kind := variable.get("TYPE", "nature").lower()) in ("decision", "utility"):
            raise InputError(f"Line {line}: This is a {kind} node. Only Bayesian networks are read.")
        network.declare(line, _only(variable, "NAME"), _texts(variable, "OUTCOME"))
    for definition in root.iter("DEFINITION"):
        line, child, parents = int(definition.attrib[_LINE]), _only(definition, "FOR"), _texts(definition, "GIVEN")
        rows, columns = network.shape(line, parents, child)
        table = np.reshape(probabilities(line, _only(definition, "TABLE"), rows * columns), (rows, columns))
        network.define(Conditional(line, parents, child, table))
    return network.model()


def _tree(text: str) -> Element:
    """With tags in capitals, and each element's line as an attribute."""
    parser, builder = expat.ParserCreate(), TreeBuilder()

    def start(tag: str, attributes: dict[str, str]) -> None:
        attributes = {name.upper(): value for name, value in attributes.items()}
        builder.start(tag.upper(), attributes | {_LINE: str(parser.CurrentLineNumber)})

    parser.StartElementHandler, parser.CharacterDataHandler = start, builder.data
    parser.EndElementHandler = lambda tag: builder.end(tag.upper())
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise InputError(f"Line {error.lineno}: This is not whole XML: {expat.ErrorString(error.code)}.") from None
    return builder.close()


def _texts(element: Element, tag: str) -> list[str]:
    return [(each.text or "").strip() for each in element.findall(tag)]


def _only(element: Element, tag: str) -> str:
    if len(texts := _texts(element, tag)) != 1:
        raise InputError(f"Line {element.attrib[_LINE]}: A {element.tag} needs one {tag}, not {len(texts)}.")
    return texts[0]
