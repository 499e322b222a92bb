import json
import shutil

import pytest

from components.envs.sokoban import SokobanEnv
from components.envs.splits import bank, training_problems
from tests.support import save_model


@pytest.fixture
def boards(tmp_path):
    """Two boards of step 1, mirrored and in XSB, and three that no training sees."""
    env, xsb = SokobanEnv(), str.maketrans("_OX√PS", " .$*@+")
    seen = [
        problem.text[::-1].translate(xsb) for problem in training_problems(env, 2, seed=0, step=1)
    ]
    path = tmp_path / "my boards (é).txt"
    path.write_text("\n\n".join(seen + [problem.text for problem in bank(env, "held_out", 3)]))
    return path


def test_boards_that_training_saw_are_counted_apart(home, boards, tmp_path):
    trained = home.train("a")
    copy = shutil.copytree(trained["model_path"], tmp_path / "copy")
    home.train("child", f"model.path={copy}", "seed=5", "train.steps=1")
    for source in ("a", home.run("a"), copy, "child"):
        home.command("evaluate", f"source={source}", f"bank={boards}", "run.name=e")
        summary = home.summary("e")
        assert [summary[key]["n"] for key in ("score", "unseen", "seen")] == [5, 3, 2]
        assert (home.run("e") / ".complete").exists()


def test_without_a_bank_a_run_gets_its_own_held_out_score(home):
    trained = home.train("a")
    home.command("evaluate", "source=a", "evaluation.held_out_size=24", "run.name=e")
    assert home.summary("e")["score"] == trained["evaluation"]["held_out"]["trained"]
    assert home.summary("e")["seen"] is None


def test_any_model_is_scored_and_an_edited_file_is_scored_afresh(home, boards, tmp_path):
    arguments = (
        f"source={save_model(tmp_path / 'm')}",
        f"bank={boards}",
        "env.max_turns=2",
        "run.name=e",
    )
    home.command("evaluate", *arguments)
    boards.write_text(boards.read_text() + "\n\n" + boards.read_text())
    assert "5 problems repeat another" in home.command("evaluate", *arguments)
    assert [home.summary(name)["unseen"]["n"] for name in ("e.1", "e")] == [5, 10]
    boards.write_text("#####\n#P?O#\n#####\n\n" + boards.read_text())
    assert "1 of 11 records cannot be read" in home.command("evaluate", *arguments)
    assert home.summary("e")["unreadable"][0].startswith(f"{boards}:2: unknown symbol")


def test_a_malformed_board_or_a_missing_source_is_refused_before_anything_starts(
    home, boards, tmp_path
):
    boards.write_text("#####\n#P?O#\n#####")
    output = home.command(
        "evaluate", f"source={save_model(tmp_path / 'm')}", f"bank={boards}", status=1
    )
    assert output.startswith(f"error: {boards}:2: unknown symbol '?'")
    assert "source=nobody: no such folder, or run" in home.command(
        "evaluate", "source=nobody", status=1
    )
    assert not home.path.exists()


def test_code_that_a_model_folder_names_is_not_imported(home, tmp_path):
    card = {"format_version": 1, "step": 1, "updates": 1, "seen": [], "probe": None}
    folder = save_model(tmp_path / "m")
    (folder / "rollforge.json").write_text(
        json.dumps(card | {"settings": {"env": {"_target_": "this.Env"}}})
    )
    assert "code that a stored file names is not run" in home.command(
        "evaluate", f"source={folder}", status=1
    )
