"""The peers, each driven in its fastest form that we found. A function returns a timed call that gives marginals."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

import cavity
from tests import thesis

_INNER_BP = "cavainame=BP,cavaiopts=[updates=SEQFIX,tol=1e-8,maxiter=10000,logdomain=0]"
LIBDAI = {
    # Undamped, it ends in NaN on the glass.
    "GBP": "HAK[doubleloop=0,damping=0.3,clusters=LOOP,init=UNIFORM,loopdepth=4,tol=1e-8,maxiter=10000,verbose=0]",
    "CVM": "HAK[doubleloop=1,clusters=LOOP,init=UNIFORM,loopdepth=4,tol=1e-8,maxiter=10000,verbose=0]",
    "LCBP": f"LC[cavity=FULL,reinit=0,updates=SEQFIX,maxiter=10000,{_INNER_BP},tol=1e-8,verbose=0]",
    "TreeEP": "TREEEP[type=ORG,tol=1e-8,maxiter=10000,verbose=0]",
}


def edges_of(J):
    upper = sparse.triu(J).tocoo()
    return np.column_stack([upper.row, upper.col]), upper.data


def thesis_algorithm(J, h, tol):
    def run():
        m, _, _ = thesis.density_consistency(len(h), *thesis.ising_factors(J, h), damping=0.9, tol=tol)
        return np.column_stack([1 - m, 1 + m]) / 2

    return run


def pgmax(edges, log_tables, log_fields, tol):
    """Timed without its model construction and compilation, for the fewest iterations that meet `tol`."""
    import jax
    import jax.extend

    jax.config.update("jax_enable_x64", True)
    jax.lib.xla_bridge = jax.extend.backend
    from pgmax import fgraph, fgroup, infer, vgroup

    variables = vgroup.NDVarArray(num_states=log_fields.shape[1], shape=log_fields.shape[:1])
    graph = fgraph.FactorGraph(variable_groups=variables)
    pairs = [[variables[i], variables[j]] for i, j in edges.tolist()]
    graph.add_factors(fgroup.PairwiseFactorGroup(variables_for_factors=pairs, log_potential_matrix=log_tables))
    bp = infer.build_inferer(graph.bp_state, backend="bp")
    start = bp.init(evidence_updates={variables: log_fields})

    def sweeps(count):
        return jax.jit(lambda arrays: bp.run(arrays, num_iters=count, damping=0.0, temperature=1.0))

    marginals = jax.jit(lambda arrays: infer.get_marginals(bp.get_beliefs(arrays))[variables])
    one_sweep, arrays, needed, change = sweeps(1), start, 0, np.inf
    while change > tol:
        before, arrays, needed = marginals(arrays), one_sweep(arrays), needed + 1
        change = np.abs(marginals(arrays) - before).max()
    all_sweeps = sweeps(needed)
    return lambda: np.asarray(marginals(all_sweeps(start)))


def pyagrum(edges, log_tables, log_fields, threads):
    """Timed without its model construction."""
    import pyagrum as gum
    from pyagrum import markov_random_field as mrf

    field = mrf.MarkovRandomField()
    for k, weights in enumerate(np.exp(log_fields)):
        field.add(gum.RangeVariable(str(k), "", 0, len(weights) - 1))
        field.addFactor([str(k)]).fillWith(weights.tolist())
    for (i, j), weights in zip(edges.tolist(), np.exp(log_tables), strict=True):
        field.addFactor([str(i), str(j)]).fillWith(weights.T.ravel().tolist())

    def run():
        inference = mrf.ShaferShenoyMRFInference(field)
        inference.setNumberOfThreads(threads)
        inference.makeInference()
        return np.array([inference.posterior(k).toarray() for k in range(len(log_fields))])

    return run


def libdai(testdai, model, method, timeout=None):
    """Runs libDAI's `testdai` once. Returns the seconds that it reports, and the marginals to 4 digits."""
    with tempfile.TemporaryDirectory() as folder:
        cavity.write(model, path := Path(folder, "model.fg"))
        command = [testdai, "--filename", path, "--methods", method, "--marginals", "VAR"]
        output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=timeout).stdout
    rows = re.findall(r"^# \(\{x\d+\}, \((.*)\)\)", output, re.MULTILINE)
    seconds = float(re.search(r"^[A-Z].*?\s+(\d\S*)\s", output, re.MULTILINE)[1])
    return seconds, [np.array(row.split(","), float) for row in rows]


def dwave_gibbs(J, h, sweeps):
    """Simulated annealing held at beta = 1, with the Gibbs rule."""
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    edges, couplings = edges_of(J)
    model = dimod.BinaryQuadraticModel.from_numpy_vectors(-h, (*edges.T, -couplings), 0.0, "SPIN")
    options = {
        "beta_schedule_type": "custom",
        "beta_schedule": np.ones(sweeps),
        "proposal_acceptance_criteria": "Gibbs",
    }
    return lambda: SimulatedAnnealingSampler().sample(model, num_reads=4, seed=1, **options).record.sample
