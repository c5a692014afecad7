"""The manual's links lead somewhere, and its commands have the options that it shows."""

import re

import pytest
from manual import PAGES, commands

from earbird import cli

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


@each_page
def test_commands_have_the_options_shown(page, capsys):
    for line in commands(page):
        if " | " not in line.partition("[")[0]:
            with pytest.raises(SystemExit, match="0"):
                cli._parse([*line.split()[: 2 if line.startswith(("data ", "models ")) else 1], "--help"])
            shown, offered = (set(re.findall(r"--[\w-]+", each)) for each in (line, capsys.readouterr().out))
            assert shown <= offered, line
