"""Names in figures."""

from matplotlib.font_manager import FontProperties, findfont, get_font


def drawable(text: str) -> str:
    """With a question mark for each character that the font lacks, as it does Chinese ones."""
    known = get_font(findfont(FontProperties())).get_charmap()
    return "".join(each if ord(each) in known else "?" for each in text)
