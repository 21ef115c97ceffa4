"""Learning, beside scikit-learn, CCMpred and plain NumPy."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import cavity
from benchmarks.timing import peak_gigabytes, print_ratio, timed
from cavity import generators

# scikit-learn fits each spin alone, so its time for this many stands for all.
_TIMED_SPINS = 10


def _scikit_learn(spins, chosen):
    from sklearn.linear_model import LogisticRegression

    fits = (
        LogisticRegression(alpha=0.25, solver="newton-cholesky").fit(np.delete(spins, k, 1), spins[:, k])
        for k in chosen
    )
    return np.array([fit.intercept_[0] / 2 for fit in fits])


def pseudolikelihood(_):
    for size in (50, 200):
        model = generators.spin_glass(generators.random_regular(size, 4), 0.3, 0.2)
        spins = 2.0 * cavity.sample(model, 100_000, thin=3) - 1
        ours, fit = timed(lambda spins=spins: cavity.learn_ising(spins, "pseudolikelihood"))
        theirs, fields = timed(lambda spins=spins: _scikit_learn(spins, range(_TIMED_SPINS)))
        np.testing.assert_allclose(fit.h[:_TIMED_SPINS], fields, atol=2e-3)
        print_ratio(f"pseudolikelihood, {size} x 100,000", ours, "scikit-learn", theirs * size / _TIMED_SPINS, 20)


def _dhfr(options, name):
    if not options.data:
        return print(f"{name}: skipped; pass --data")
    return cavity.read_alignment(options.data / "alignments" / "DHFR.a2m", "DYR_ECOLI")


def potts(options):
    if not options.ccmpred:
        print("potts: skipped; pass --ccmpred")
    elif family := _dhfr(options, "potts"):
        ours, _ = timed(lambda: cavity.learn_potts(family, "pseudolikelihood").contacts())
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "family.aln")).write_text("".join(f"{family.spelled(row)}\n" for row in family.codes))
            start = time.perf_counter()
            subprocess.run([options.ccmpred, path, path.with_suffix(".mat")], check=True, capture_output=True)
        print_ratio("Potts pseudolikelihood, DHFR", ours, "CCMpred", time.perf_counter() - start, 5)


def _numpy_mean_field(codes, q=21, pseudocount=0.5):
    """One-hot matrices and BLAS, in single precision where that is exact."""
    count, length = codes.shape
    x = np.eye(q, dtype=np.float32)[codes].reshape(count, -1)
    near = (x[k : k + 2000] @ x.T >= 0.8 * length for k in range(0, count, 2000))
    weights = 1 / np.concatenate([each.sum(axis=1) for each in near])
    scaled = x * np.sqrt(weights / weights.sum())[:, None]
    pairs = (scaled.T @ scaled).reshape(length, q, length, q)
    sites = (1 - pseudocount) * np.einsum("iaia->ia", pairs) + pseudocount / q
    pairs = (1 - pseudocount) * pairs + pseudocount / q**2
    pairs[range(length), :, range(length)] = sites[:, None] * np.eye(q)
    covariance = (pairs - np.multiply.outer(sites, sites))[:, 1:, :, 1:].reshape(length * (q - 1), -1)
    J = -np.linalg.inv(covariance).reshape(length, q - 1, length, q - 1)
    J -= J.mean(axis=1, keepdims=True)
    J -= J.mean(axis=3, keepdims=True)
    norms = np.sqrt(np.einsum("iajb,iajb->ij", J, J)) * (1 - np.eye(length))
    means = norms.sum(axis=0) / (length - 1)
    return (norms - np.outer(means, means) / means.mean()) * (1 - np.eye(length))


def mean_field(options):
    if not (family := _dhfr(options, "mean-field")):
        return
    rng = np.random.default_rng(0)
    mutants = rng.choice(family.codes, 40_000)
    mutants = np.where(rng.random(mutants.shape) < 0.1, rng.permuted(mutants, axis=0), mutants)
    for name, codes in (("DHFR", family.codes), ("40,000 sequences", mutants)):
        sequences = list(map(family.spelled, codes))
        ours, scores = timed(lambda sequences=sequences: cavity.learn_potts(sequences, "mf").pair_scores())
        start = time.perf_counter()
        expected = _numpy_mean_field(codes)
        theirs = time.perf_counter() - start
        np.testing.assert_allclose(scores, expected, atol=2e-3)
        print_ratio(f"mean field, {name}", ours, "NumPy", theirs, 3)


def closed_form(_):
    rng, bits = np.random.default_rng(0), np.empty((1_000_000, 2000), np.int8)
    for part in np.split(bits, 100):
        part[:] = rng.integers(2, size=part.shape, dtype=np.int8)
    start = time.perf_counter()
    cavity.learn_ising(bits, "dc")
    seconds = time.perf_counter() - start
    print(f"dc, 2,000 spins x 1,000,000 rows: {seconds:.0f} s, {peak_gigabytes():.1f} GB with the data (target 4 GB)")


def contacts(options):
    if not options.data:
        print("contacts: skipped; pass --data")
    families = (("DHFR.a2m", "DYR_ECOLI"), ("PF00014.fasta.gz", None), ("RF00167.fasta", None))
    for file, focus in families if options.data else ():
        folder, name = options.data / "alignments", file.partition(".")[0]
        family = cavity.read_alignment(folder / file, focus)
        distances = cavity.read_distances(folder / f"{name}.contacts.csv", family)
        fits = {
            method: cavity.learn_potts(family, method)
            for method in ("auto", "mf", "loop-corrected", "pseudolikelihood")
        }
        fits["whole correction"] = cavity.learn_potts(family, "loop-corrected", correction=1)
        precisions = {method: fit.precision(distances) for method, fit in fits.items()}
        precisions["mf, di"] = fits["mf"].precision(distances, "di")
        print(f"{name:8}", *(f"{method} {value:.3f}" for method, value in precisions.items()), sep="   ", flush=True)
