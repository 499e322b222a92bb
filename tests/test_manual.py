"""The manual's commands are accepted as they are written, and its links lead somewhere."""

import importlib
import re
import shlex
from pathlib import Path

import pytest

from flows.cli.config_dirs import options

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
# Placeholders, and what a command before it or the reader must first make.
NEEDS_MORE = re.compile(r"=[A-Z]{3}|\$|start_from=|source=|--config-dir|env\.data=")


def commands():
    for text in PAGES.values():
        for line in re.findall(r"(?m)^    python -m flows\.(.*)", text.replace("\\\n", "")):
            if not NEEDS_MORE.search(line) and "[split" not in line:
                yield line


@pytest.mark.parametrize("line", sorted(set(commands())))
def test_a_command_is_accepted(line, capsys):
    flow, *arguments = shlex.split(line, comments=True)
    status = importlib.import_module(f"flows.{flow}").main([*arguments, "--cfg", "job"])
    assert status == 0, capsys.readouterr().err


def test_every_link_leads_to_a_page_and_a_heading():
    for path, text in PAGES.items():
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            page = (path.parent / target).resolve() if target else path
            assert page.exists(), target
            headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(page, ""))
            assert heading in ["", *(h.lower().replace(" ", "-") for h in headings)], heading


def test_every_recipe_is_listed():
    listed = re.findall(r"`(\w+)`", PAGES[ROOT / "docs" / "recipes.md"])
    assert set(options("recipe")) <= set(listed)
