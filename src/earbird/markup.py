"""HTML in which text stays text."""

import base64
from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup. Any other text is escaped."""


def page_head(title: str, style: str) -> str:
    """Of a page that runs nothing and loads nothing."""
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'">
{tag("title", title)}
{tag("style", Html(style))}"""


def tag(name: str, *children: str, **attributes: str) -> Html:
    inside = "".join(each if isinstance(each, Html) else escape(each) for each in children)
    opening = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{opening}>{inside}</{name}>")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body))


def image(kind: str, content: bytes, description: str) -> Html:
    return Html(f'<img alt="{escape(description)}" src="{embedded(f"image/{kind}", content)}">')


def embedded(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
