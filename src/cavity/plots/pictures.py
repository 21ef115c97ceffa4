"""Figures as files."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from cavity.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def picture_format(path: Path) -> str:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: the name of a picture must end in one of .png, .svg, .pdf.")
    return kind


def render(figure: Figure, kind: str) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format=kind, dpi=130)
    return picture.getvalue()
