"""Maximum flow, by Boykov and Kolmogorov's (2004) two search trees, which are repaired after each augmentation."""

from typing import Any, NamedTuple

import numpy as np

from cavity.numerics.arrays import Floats, Ints, Offsets
from cavity.numerics.jit import inlined, kernel

FREE, SOURCE, SINK = range(3)
_ROOT, _ORPHAN, _NONE = -1, -2, -3
_FAR = 2**30
Index = Any
"""Of any width. Unsigned ones spare a kernel the test for a negative index."""


class Arcs(NamedTuple):
    """Two for each edge, grouped by the node that they leave."""

    starts: Offsets
    heads: Offsets
    sisters: Offsets
    """The arc that goes back."""
    of_ends: Offsets
    """The arc that leaves each end of each edge."""

    @classmethod
    def between(cls, ends: Ints, nodes: int) -> Arcs:
        """`ends` lists the two of each edge in turn."""
        arcs = cls(np.zeros(nodes + 2, np.uint32), *(np.empty(len(ends), np.uint32) for _ in range(3)))
        _link(ends, arcs)
        return arcs._replace(starts=arcs.starts[:-1])


@kernel
def _link(ends: Ints, arcs: Arcs) -> None:
    for node in ends:
        arcs.starts[node + 2] += 1
    for node in range(2, len(arcs.starts)):
        arcs.starts[node] += arcs.starts[node - 1]
    for end in range(0, len(ends), 2):
        one, other = ends[end], ends[end + 1]
        out, back = arcs.starts[one + 1], arcs.starts[other + 1]
        arcs.starts[one + 1], arcs.starts[other + 1] = out + 1, back + 1
        arcs.heads[out], arcs.sisters[out], arcs.of_ends[end] = other, back, out
        arcs.heads[back], arcs.sisters[back], arcs.of_ends[end + 1] = one, out, back


class Network(NamedTuple):
    capacities: Floats
    """What is left of each arc's."""
    supplies: Floats
    """What is left from the source to each node or, if negative, from it to the sink."""
    trees: Ints
    """FREE, SOURCE or SINK. In the end, SINK marks the nodes that can still reach the sink."""
    parents: Ints
    """The arc from each node to its parent."""
    depths: Ints
    stamps: Ints
    """The augmentation at which each depth was last known to be right."""
    next_active: Ints
    """A queue, in which the last node points to itself and nodes outside hold _NONE."""
    orphans: Ints
    """A ring."""

    @classmethod
    def on(cls, arcs: Arcs) -> Network:
        size = len(arcs.starts) - 1
        parents, depths, next_active, orphans = (np.empty(size + 1, np.int32) for _ in range(4))
        trees, stamps = np.empty(size, np.int8), np.empty(size, np.int64)
        return cls(np.empty(len(arcs.heads)), np.empty(size), trees, parents, depths, stamps, next_active, orphans)


@inlined
def _leaving(arcs: Arcs, node: Index) -> range:
    return range(np.uint64(arcs.starts[np.uint64(node)]), np.uint64(arcs.starts[np.uint64(node + 1)]))


@inlined
def _activate(net: Network, index: Index, last: int) -> int:
    """The queue hangs from the extra node at the end. Returns its new last node."""
    node: Index = np.int64(index)
    if net.next_active[node] != _NONE:
        return last
    net.next_active[last], net.next_active[node] = node, node
    return node


@kernel
def saturate(arcs: Arcs, net: Network) -> None:
    """Send the greatest flow from the source to the sink."""
    _send_to_neighbours(arcs, net)
    anchor = last = len(net.supplies)
    for node in range(anchor):
        supply = net.supplies[node]
        net.trees[node] = (supply > 0) * SOURCE + (supply < 0) * SINK
        net.parents[node], net.depths[node], net.stamps[node], net.next_active[node] = _ROOT, 1, 0, _NONE
    net.next_active[anchor] = anchor
    # Only a node with a neighbour outside its tree has anywhere to grow.
    for node in range(anchor):
        is_inside = True
        for arc in _leaving(arcs, node):
            is_inside &= net.trees[arcs.heads[arc]] == net.trees[node]
        if net.trees[node] != FREE and not is_inside:
            last = _activate(net, node, last)
    time = 0
    while last != anchor:
        first = np.int64(net.next_active[anchor])
        bridge, last = _grow(arcs, net, first, last)
        if bridge >= 0:
            time += 1
            last = _adopt(arcs, net, _augment(arcs, net, bridge), time, last)
        else:
            net.next_active[anchor], net.next_active[first] = net.next_active[first], _NONE
            last = anchor if last == first else last


@inlined
def _send_to_neighbours(arcs: Arcs, net: Network) -> None:
    """Paths of one arc need no trees."""
    for node in range(len(net.supplies)):
        supply = net.supplies[node]
        if supply > 0:
            for arc in _leaving(arcs, node):
                other = arcs.heads[arc]
                flow = max(min(supply, net.capacities[arc], -net.supplies[other]), 0.0)
                net.capacities[arc] -= flow
                net.capacities[arcs.sisters[arc]] += flow
                net.supplies[other] += flow
                supply -= flow
            net.supplies[node] = supply


@inlined
def _grow(arcs: Arcs, net: Network, node: Index, last: int) -> tuple[Index, int]:
    """Take in free neighbours. Returns an arc from the source's tree to the sink's, or -1, and the queue's end."""
    tree = net.trees[node]
    if tree != FREE:
        for arc in _leaving(arcs, node):
            other, back = arcs.heads[arc], arcs.sisters[arc]
            along = arc if tree == SOURCE else np.uint64(back)
            if net.capacities[along] <= 0:
                continue
            if net.trees[other] == FREE:
                net.trees[other], last = tree, _activate(net, other, last)
            elif net.trees[other] != tree:
                return np.int64(along), last
            elif net.stamps[other] > net.stamps[node] or net.depths[other] <= net.depths[node]:
                continue
            net.parents[other], net.stamps[other], net.depths[other] = back, net.stamps[node], net.depths[node] + 1
    return -1, last


@inlined
def _augment(arcs: Arcs, net: Network, bridge: int) -> int:
    """Fill the path through the bridge. Returns the number of nodes that lost their parents."""
    ends, flow, orphans = (arcs.heads[arcs.sisters[bridge]], arcs.heads[bridge]), net.capacities[bridge], 0
    for side in range(2):
        node = ends[side]
        while net.parents[node] != _ROOT:
            up = np.uint32(net.parents[node])
            flow, node = min(flow, net.capacities[up if side else arcs.sisters[up]]), arcs.heads[up]
        flow = min(flow, abs(net.supplies[node]))
    net.capacities[bridge] -= flow
    net.capacities[arcs.sisters[bridge]] += flow
    for side in range(2):
        node = ends[side]
        while net.parents[node] != _ROOT:
            up = np.uint32(net.parents[node])
            along, against = (up, arcs.sisters[up]) if side else (arcs.sisters[up], up)
            net.capacities[along] -= flow
            net.capacities[against] += flow
            if net.capacities[along] <= 0:
                net.parents[node], net.orphans[orphans], orphans = _ORPHAN, node, orphans + 1
            node = arcs.heads[up]
        net.supplies[node] += flow if side else -flow
        if net.supplies[node] == 0:
            net.parents[node], net.orphans[orphans], orphans = _ORPHAN, node, orphans + 1
    # Those nearest the roots find new parents first.
    for k in range(orphans // 2):
        net.orphans[k], net.orphans[orphans - 1 - k] = net.orphans[orphans - 1 - k], net.orphans[k]
    return orphans


@inlined
def _depth_of(arcs: Arcs, net: Network, first: np.uint32, time: int) -> int:
    """_FAR if an orphan cuts the node off from its root. The depths on the way are brought up to date."""
    node, depth = first, 0
    while net.stamps[node] != time:
        if net.parents[node] == _ORPHAN:
            return _FAR
        if net.parents[node] == _ROOT:
            net.stamps[node], net.depths[node] = time, 1
            break
        node, depth = arcs.heads[np.uint32(net.parents[node])], depth + 1
    depth += net.depths[node]
    node, left = first, depth
    while net.stamps[node] != time:
        net.stamps[node], net.depths[node] = time, left
        node, left = arcs.heads[np.uint32(net.parents[node])], left - 1
    return depth


@inlined
def _adopt(arcs: Arcs, net: Network, stop: int, time: int, last: int) -> int:
    """Give each orphan the nearest parent in its tree, or set it free. Returns the end of the active queue."""
    first = 0
    while first != stop:
        node, first = np.uint32(net.orphans[first]), first + 1 if first + 1 < len(net.orphans) else 0
        tree, least = net.trees[node], _FAR
        parent: Index = _ORPHAN
        for arc in _leaving(arcs, node):
            along = np.uint64(arcs.sisters[arc]) if tree == SOURCE else arc
            if net.trees[arcs.heads[arc]] == tree and net.capacities[along] > 0:
                depth = _depth_of(arcs, net, arcs.heads[arc], time)
                if depth < least:
                    parent, least = np.int64(arc), depth
        if parent != _ORPHAN:
            net.parents[node], net.stamps[node], net.depths[node] = parent, time, least + 1
            continue
        net.trees[node] = FREE
        for arc in _leaving(arcs, node):
            other, back = arcs.heads[arc], arcs.sisters[arc]
            if net.trees[other] == tree:
                if net.capacities[np.uint64(back) if tree == SOURCE else arc] > 0:
                    last = _activate(net, other, last)
                if net.parents[other] == back:
                    net.parents[other], net.orphans[stop] = _ORPHAN, other
                    stop = stop + 1 if stop + 1 < len(net.orphans) else 0
    return last
