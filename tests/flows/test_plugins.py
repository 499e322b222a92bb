"""The manual's loss, agent and async env, each one file outside the package, train together."""

import re
import sys
from pathlib import Path

from components.io.episodes import read_episodes

MANUAL = (Path(__file__).parents[2] / "docs" / "methods.md").read_text()


def test_a_users_loss_agent_and_async_env_train_and_are_scored(home, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    files = re.findall(r"(?s)`(mine/[\w/]+\.\w+)`:\n\n```\w+\n(.*?)```", MANUAL)
    assert [Path(name).suffix for name, _ in files] == [".py", ".py", ".py", ".yaml"]
    for name, text in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    home.command("train_recipe", "--config-dir=mine", "+recipe=parity", "run.name=r")

    summary = home.summary("r")
    scores = summary["evaluation"]["held_out"]
    assert scores["trained"]["ci95"][0] > max(scores[k]["ci95"][1] for k in ("base", "random"))
    assert home.curve(summary, "train/chosen_probability")  # A metric of the user's loss.
    path = home.path / "store/scores" / summary["outcomes"]["held_out"] / "episodes.parquet"
    assert all("Last digit:" in episode.messages[0]["content"] for episode in read_episodes(path))

    assert "trust_code=true" in home.command("evaluate", "source=r", status=1)
    size = f"evaluation.held_out_size={scores['trained']['n']}"
    home.command("evaluate", "--config-dir=mine", "source=r", "trust_code=true", size, "run.name=e")
    assert home.summary("e")["score"] == scores["trained"]
