"""Users' text on its way to a terminal or a picture."""


def printable(value: object, width: int | None = None) -> str:
    """With control characters spelled out, so that they cannot act, and cut to `width`."""
    text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(value))
    return text if width is None or len(text) <= width else text[: width - 3] + "..."
