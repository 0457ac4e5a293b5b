"""Showing users' text as text."""


def printable(text: str) -> str:
    """The text, with its control characters spelt out as Python spells them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
