"""Each benchmark, and the module that holds it."""

import importlib

BENCHMARKS = {
    "dc": "speed",
    "bp": "speed",
    "bp-potts": "speed",
    "exact": "speed",
    "rows": "queries",
    "target": "queries",
    "chain": "queries",
    "cvm": "speed",
    "lcbp": "speed",
    "gibbs": "speed",
    "scaling": "speed",
    "cvm-scaling": "speed",
    "shapes": "shapes",
    "start": "commands",
    "commands": "commands",
    "reading": "reading",
    "sensing": "linear",
    "risk": "epidemic",
    "risk-scaling": "epidemic",
    "risk-calibration": "outbreaks",
    "simulator": "epidemic",
    "rankers": "epidemic",
    "suite": "accuracy",
    "fresh": "accuracy",
    "competition": "accuracy",
    "calibration": "calibration",
    "pseudolikelihood": "learning",
    "potts": "learning",
    "mean-field": "learning",
    "closed-form": "learning",
    "contacts": "learning",
    "train": "wide",
    "train-speed": "wide",
    "annealing": "wide",
    "scan": "wide",
    "wide-calibration": "wide",
    "ground-states": "modes",
    "images": "modes",
    "large-image": "modes",
    "map-tasks": "modes",
    "networks": "networks",
    "structures": "families",
    "scans": "families",
}


def run(name, options):
    getattr(importlib.import_module(f"benchmarks.{BENCHMARKS[name]}"), name.replace("-", "_"))(options)
