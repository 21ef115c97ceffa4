"""Users' text on its way to a terminal, a picture or a spreadsheet."""

FORMULA = r"^'*[=+\-@\t\r]"
"""A spreadsheet runs a cell that begins with one of these marks, so it is written with one more apostrophe."""
GUARDED = rf"^'({FORMULA[1:]})"


def printable(value: object, width: int | None = None) -> str:
    """With control characters spelled out, so that they cannot act, and cut to `width`."""
    text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(value))
    return text if width is None or len(text) <= width else text[: width - 3] + "..."
