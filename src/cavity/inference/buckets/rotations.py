"""Improve an order by simulated annealing on its tree of pairwise products (Kalachev, Panteleev and Yung, 2021).

A rotation turns (a b) c into (a c) b. That changes one intermediate table, so a move costs as little as its scopes.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.buckets.tree import BucketTree, message_of
from cavity.numerics.arrays import Floats, Ints, first_occurrences, row
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.progress import report
from cavity.numerics.random import uniform

STEPS_PER_MOVE = 40
"""In the steps by which a search for an order counts its work."""
_WIDEST = 64
# Of the log of the two products' cost. Hotter than this forgets the starting order, and colder changes nothing.
_BETAS = np.geomspace(2.0, 25.0, 24)


class _Products(NamedTuple):
    """Node k multiplies its two children and keeps the variables that are needed elsewhere. A leaf has children -1."""

    children: Ints
    members: Ints
    widths: Ints
    costs: Floats
    cardinalities: Floats
    marks: Ints


def rotate(tree: BucketTree, moves: float, seed: int) -> Ints:
    """Another order of the same variables, after about this many moves. The tree must not be split."""
    nodes = 2 * tree.factors + 1
    products = _Products(
        children=np.full((nodes + 1, 2), -1),
        members=np.zeros((nodes + 1, _WIDEST), np.int32),
        widths=np.zeros(nodes + 1, np.int64),
        costs=np.zeros(nodes + 1),
        cardinalities=tree.cardinalities.astype(np.float64),
        marks=np.zeros(len(tree.cardinalities), np.int64),
    )
    root = _multiply_in_pairs(tree, products, np.full(len(tree.extents), -1))
    for stage, beta in enumerate(_BETAS):
        report("Improving the elimination order", stage / len(_BETAS))
        _anneal(products, int(moves / len(_BETAS)), beta, (seed * len(_BETAS) + stage) << 40)
    downwards = np.empty(nodes, np.int64)
    downwards = downwards[: _list_downwards(products.children, root, downwards)]
    # A variable goes once the highest node that keeps it is done, and at once if no node keeps it.
    kept = products.members[downwards][np.arange(_WIDEST) < products.widths[downwards, None]]
    kept = np.append(kept, np.arange(len(tree.order)))
    return tree.order[kept[first_occurrences(kept)][::-1]]


@inlined
def _mark(products: _Products, node: int, bit: int, on: bool) -> None:
    for k in range(products.widths[node]):
        variable = products.members[node, k]
        products.marks[variable] = products.marks[variable] | bit if on else 0


@inlined
def _keep(products: _Products, a: int, b: int, node: int) -> float:
    """Give `node` the variables of a and b whose mark has bit 1. Returns the joint states of all of theirs."""
    width, entries = 0, 1.0
    for source in (a, b):
        for k in range(products.widths[source]):
            variable = products.members[source, k]
            mark, products.members[node, min(width, _WIDEST - 1)] = products.marks[variable], variable
            products.marks[variable] = mark | 4
            entries *= 1.0 if mark & 4 else products.cardinalities[variable]
            width += mark & 5 == 1
    products.widths[node] = min(width, _WIDEST)
    return entries


@kernel
def _multiply_in_pairs(tree: BucketTree, products: _Products, nodes: Ints) -> int:
    """Each bucket multiplies its inputs in turn. `nodes` is room for the node of each table. Returns the root."""
    count = 0
    for bucket in range(len(tree.variables)):
        last = -1
        for place in range(tree.inputs.starts[bucket + 1] - 1, tree.inputs.starts[bucket], -1):
            table = tree.inputs.values[place]
            scope = row(tree.scopes, table)
            if table < tree.factors and len(scope) > 1:
                for k in range(len(scope)):
                    products.members[count, k] = scope[k]
                products.widths[count], nodes[table] = len(scope), count
                count += 1
            node = nodes[table]
            if node >= 0 and last >= 0:
                _mark(products, node, 1, True)
                _mark(products, last, 1, True)
                products.costs[count] = _keep(products, node, last, count)
                _mark(products, count, 0, False)
                products.children[count, 0], products.children[count, 1], node = node, last, count
                count += 1
            last = node if node >= 0 else last
        nodes[message_of(tree, bucket)] = last
        if last >= 0:
            separator = row(tree.scopes, message_of(tree, bucket))
            for k in range(len(separator)):
                products.members[last, k] = separator[k]
            products.widths[last] = len(separator)
    return count - 1


@kernel
def _anneal(products: _Products, moves: int, beta: float, counter: int) -> None:
    children, spare = products.children, len(products.widths) - 1
    top = spare
    for move in range(moves):
        top = top - 1 if top else spare - 1
        while children[top, 0] < 0:
            top = top - 1 if top else spare - 1
        choice = int(4 * uniform(counter + 2 * move))
        side = choice & 1 if children[children[top, choice & 1], 0] >= 0 else 1 - (choice & 1)
        middle, c = children[top, side], children[top, 1 - side]
        if children[middle, 0] < 0:
            continue
        a, b = children[middle, choice >> 1], children[middle, 1 - (choice >> 1)]
        _mark(products, top, 1, True)
        _mark(products, b, 3, True)
        lower, upper = _keep(products, a, c, spare), 1.0
        for k in range(products.widths[b]):
            upper *= products.cardinalities[products.members[b, k]]
        for k in range(products.widths[spare]):
            variable = products.members[spare, k]
            upper *= 1.0 if products.marks[variable] & 2 else products.cardinalities[variable]
        for node in (top, a, b, c):
            _mark(products, node, 0, False)
        ratio = (lower + upper) / (products.costs[middle] + products.costs[top])
        if products.widths[spare] < _WIDEST and (ratio <= 1 or ratio**-beta > uniform(counter + 2 * move + 1)):
            children[middle, 0], children[middle, 1], children[top, 1 - side] = a, c, b
            products.costs[middle], products.costs[top], products.widths[middle] = lower, upper, products.widths[spare]
            for k in range(products.widths[spare]):
                products.members[middle, k] = products.members[spare, k]


@kernel
def _list_downwards(children: Ints, root: int, nodes: Ints) -> int:
    nodes[0], done, found = root, 0, 1
    while done < found:
        if children[nodes[done], 0] >= 0:
            nodes[found], nodes[found + 1] = children[nodes[done], 0], children[nodes[done], 1]
            found += 2
        done += 1
    return found
