"""One colour for each method, in every figure."""

_COLOURS = {
    ("truth", "none", "best known"): "black",
    ("bp", "bethe"): "#1f6fc4",
    ("dc",): "#d62728",
    ("plaquette dc", "variance"): "#2ca02c",
    ("cvm",): "#8c564b",
    ("cvm-lr",): "#e377c2",
    ("bethe-lr", "sessak-monasson"): "#7b3fb5",
    ("susceptibility",): "#17becf",
    ("lcbp", "pseudolikelihood", "tracing"): "#00695c",
    ("mf", "mean-field"): "#ff8c00",
    ("tap", "i-susp"): "#b5b800",
    ("adaptive-tap", "univariate-ep"): "#f4a6a0",
    ("ep",): "#1a237e",
    ("independent-pair", "trw", "random"): "#8a8a8a",
}
_BY_METHOD = {method: colour for methods, colour in _COLOURS.items() for method in methods}


def colour_of(method: str) -> str | None:
    return _BY_METHOD.get(method)
