"""Every method, by name."""

from cavity.errors import InputError
from cavity.inference.auto import Auto
from cavity.inference.bethe import BP, DC, BetheLR
from cavity.inference.exact.method import Exact
from cavity.inference.problem import Method

METHODS: dict[str, type[Method]] = {method.name: method for method in (Auto, Exact, BP, DC, BetheLR)}


def method_named(name: str) -> type[Method]:
    try:
        return METHODS[name.strip().lower().replace("_", "-")]
    except (AttributeError, KeyError):
        raise InputError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.") from None
