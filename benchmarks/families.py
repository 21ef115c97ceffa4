"""Contacts and mutational scans of real families, which are not part of the project."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import spearmanr

import cavity
from cavity.formats.alignments import read_sequences
from cavity.learning.potts.fit import CONTACT_DISTANCE, LEAST_SEPARATION, separations

# As in plmc's own examples.
_PLMC = {"protein": ["-le", "16", "-m", "100", "-g"], "rna": ["-a", "-ACGU", "-le", "20", "-m", "50"]}


def _focused(path):
    return cavity.read_alignment(path, read_sequences(path)[0][0])


def _plmc(program, fit):
    family = fit.alignment
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.fa")).write_text("".join(f">s\n{family.spelled(row)}\n" for row in family.codes))
        options = ["-c", path.with_suffix(".ec"), "-lh", "0.01", *_PLMC[fit.summary["alphabet"]]]
        subprocess.run([program, *options, path], check=True, capture_output=True)
        i, j, values = np.loadtxt(path.with_suffix(".ec"), usecols=(0, 2, 5)).T
    scores = np.zeros((len(fit.h), len(fit.h)))
    scores[i.astype(int) - 1, j.astype(int) - 1] = values
    return scores


def _precisions(scores, family, distances):
    """Of the top L pairs, the top L at least 12 apart, and the top L / 5."""
    for least, share in ((LEAST_SEPARATION, 1), (12, 1), (LEAST_SEPARATION, 0.2)):
        known = np.triu(separations(family) >= least) & ~np.isnan(distances)
        top = np.argsort(-scores[known], kind="stable")[: int(share * len(scores))]
        yield np.mean(distances[known][top] < CONTACT_DISTANCE)


def structures(options, plmc=_plmc):
    """--families holds NAME.fasta, whose first sequence is nearest to the structure, and NAME.pdb."""
    if not (options.families and options.plmc):
        return print("structures: skipped; pass --families and --plmc")
    found = {"protein": [], "rna": []}
    print(f"{'top L':8} default unsmoothed plmc")
    for path in sorted(options.families.glob("*.fasta")):
        fit = cavity.learn_potts(family := _focused(path))
        distances = cavity.read_distances(path.with_suffix(".pdb"), family)
        rankings = fit.pair_scores(), fit.pair_scores("frobenius"), plmc(options.plmc, fit)
        found[fit.summary["alphabet"]].append(row := [list(_precisions(each, family, distances)) for each in rankings])
        print(f"{path.stem:8}", *(f"{each[0]:7.3f}" for each in row), flush=True)
    for kind, rows in ((kind, np.array(rows)) for kind, rows in found.items() if rows):
        for name, means in zip(("top L", "top L, 12 apart", "top L / 5"), rows.mean(axis=0).T, strict=True):
            print(f"{len(rows)} {kind}, {name:16}", *(f"{mean:7.3f}" for mean in means))
        print(f"{kind}: the least gain on plmc is {(rows[:, 0, 0] - rows[:, 2, 0]).min():+.3f}")
    return None


def scans(options):
    """--scans holds NAME.a2m, whose first sequence is the wild type, and NAME.csv with mutant and fitness."""
    if not options.scans:
        print("scans: skipped; pass --scans")
    for path in sorted(options.scans.glob("*.a2m")) if options.scans else ():
        family, scan = _focused(path), pl.read_csv(path.with_suffix(".csv"))
        print(f"{path.stem:12}", end="")
        for method in ("auto", "pseudolikelihood"):
            effects = cavity.learn_potts(family, method).effects(scan["mutant"], strict=False)
            print(
                f"{method} {spearmanr(effects.compressed(), scan['fitness'].filter(~effects.mask))[0]:.3f}", end="   "
            )
        print(f"{effects.count():,} mutants", flush=True)
