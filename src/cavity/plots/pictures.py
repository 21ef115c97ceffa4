"""Figures as files."""

import io
import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cavity.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLACEHOLDERS = "Last Resort High-Efficiency"


def picture_format(path: Path) -> str:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: the name of a picture must end in one of .png, .svg, .pdf.")
    return kind


def legible(figure: Figure) -> Figure:
    """Give labels in other scripts an installed font that has their letters, or else Matplotlib's placeholders."""
    from matplotlib.font_manager import findfont, fontManager, get_font
    from matplotlib.text import Text

    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    texts = [text for text in texts if _PLACEHOLDERS not in text.get_fontfamily()]
    if not texts:
        return figure
    missing = {ord(letter) for text in texts for letter in text.get_text() if not letter.isascii()}
    missing -= get_font(findfont(texts[0].get_fontproperties())).get_charmap().keys()
    families: list[str] = []
    for font in sorted(fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)):
        if missing and font.name not in (*families, _PLACEHOLDERS) and (font.style, font.weight) == ("normal", 400):
            with suppress(OSError, RuntimeError):
                if covered := missing & get_font(font.fname).get_charmap().keys():
                    families.append(font.name)
                    missing -= covered
    if missing:
        families.append(_PLACEHOLDERS)
        logging.getLogger("cavity").warning(
            "No installed font has %a, so it is drawn as a box. Install one, such as Noto Sans CJK, and delete "
            "Matplotlib's cached list of fonts.",
            chr(min(missing)),
        )
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])
    return figure


def render(figure: Figure, kind: str) -> bytes:
    picture = io.BytesIO()
    legible(figure).savefig(picture, format=kind, dpi=130)
    return picture.getvalue()
