"""The manual's commands are accepted as they are written, and its links lead somewhere."""

import importlib
import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from flows.cli.config_dirs import options

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
# Placeholders, and what a command before it or the reader must first make.
NEEDS_MORE = re.compile(r"=[A-Z]{3}|\$|start_from=|source=|--config-dir|env\.(data|tasks)=")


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


def anchor(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def test_every_link_leads_to_a_page_and_a_heading():
    for path, text in PAGES.items():
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            page = (path.parent / target).resolve() if target else path
            assert page.exists(), target
            headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(page, ""))
            assert heading in ["", *map(anchor, headings)], f"{path.name}: {target}#{heading}"


def test_the_readme_links_to_every_page():
    linked = re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[ROOT / "README.md"])
    assert set(linked) == {path.name for path in PAGES} - {"README.md"}


def test_every_recipe_is_listed():
    listed = re.findall(r"`(\w+)`", PAGES[ROOT / "docs" / "first-run.md"])
    assert set(options("recipe")) <= set(listed)


def test_the_first_runs_own_files_and_command_are_accepted(tmp_path, monkeypatch, capsys):
    text = PAGES[ROOT / "docs" / "first-run.md"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name, code in re.findall(r"(?s)as `(\w+\.py)`:\n\n```python\n(.*?)```", text):
        Path(name).write_text(code)
    runpy.run_path("make_sums.py")
    line = re.search(r"train_recipe (\+recipe=own_grpo.*)", text.replace("\\\n", ""))[1]
    assert line in PAGES[ROOT / "README.md"].replace("\\\n", "")
    main = importlib.import_module("flows.train_recipe").main
    try:
        assert main([*shlex.split(line), "--cfg", "job"]) == 0, capsys.readouterr().err
    finally:
        rewards = sys.modules.pop("rewards", None)
    row = json.loads(Path("sums.jsonl").read_text().splitlines()[-1])
    assert [rewards.exact(reply, row) for reply in ("It is 78.", "77")] == [1, 0]
