"""The manual's pages and the commands in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(page):
    """What follows `earbird` in each command of its code blocks, with its further lines."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    text = "".join(block for language, block in blocks if not language).replace("\\\n", " ")
    return re.findall(
        r"(?:^|&& )(?:\.venv/bin/)?earbird ([^#&\n]*)", re.sub(r"\n {5,}(?=\[)", " ", text), re.MULTILINE
    )
