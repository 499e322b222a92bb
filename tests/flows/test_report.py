"""The report in a real browser, and the model registry."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from components.report import verdict
from tasks import evaluate
from tasks.report.registry import beats
from tests.flows.home import SMALL
from tests.logs import chat, tool_chat, write_lines

HOSTILE = "</script><script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'><!--"


@pytest.fixture
def opened():
    """`opened(path)` gives its page. Prefect cannot start a flow while a browser's loop runs."""
    faults, started = [], []

    def open_page(path):
        started.append(playwright := sync_playwright().start())
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True, bypass_csp="hostile" in str(path)).new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url.startswith("file:") or faults.append(r.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for playwright in started:
        playwright.stop()
    assert faults == []


def filter_counts(page):
    labels = (text.rpartition(" ") for text in page.locator("#filters button").all_inner_texts())
    return {kind: int(count) for kind, _, count in labels}


@pytest.mark.needs("chromium")
def test_a_runs_report_shows_its_scores_from_step_0_and_its_boards_to_their_end(home, opened):
    summary = home.train("a")
    home.train("b", "train.lr=0.01")
    home.command("compare", "runs=[a,b]", "run.name=both")
    listed = home.mlflow.list_artifacts(summary["mlflow_run_id"])
    assert "report.html" in [file.path for file in listed]

    page = opened(home.run("a") / "report.html")
    random = summary["evaluation"]["held_out"]["random"]["mean"]
    assert f"held-out, random\t{random:.1%}" in page.inner_text("#scores")
    assert page.inner_text("#verdict") == verdict(summary)
    assert page.inner_text("#command") == summary["command"]

    # Step 0 is the untrained model, and each later point has its checkpoint's interval.
    chart = page.locator("[data-name='proxy/solve_rate'] .canvas")
    shown = []
    for _ in range(3):
        chart.press("ArrowRight")
        shown.append(chart.inner_text())
    assert [text.split("\n")[0] for text in shown] == ["step 0", "step 2", "step 4"]
    for at, name in ((0, "proxy_base"), (summary["selected_step"] // 2, "proxy")):
        assert "{:.1%} to {:.1%}".format(*summary["evaluation"][name]["ci95"]) in shown[at]

    held_out = summary["evaluation"]["held_out"]
    counts = filter_counts(page)
    assert counts["fixed"] + counts["still solved"] == round(24 * held_out["trained"]["mean"])
    assert counts["broken"] + counts["still solved"] == round(24 * held_out["base"]["mean"])
    assert page.locator(".side figcaption").all_inner_texts() == ["Last state"] * 2

    page.select_option("#set", label="Last training step")
    for at in range(8):
        page.select_option("#item", index=at)
        assert page.inner_text(".side figcaption") == "Last state"
        assert "advantage" in page.inner_text(".side")
    page.goto((home.run("both") / "report.html").as_uri())
    assert "train.lr: 0.01, not 0.001" in page.inner_text("#comparison")
    assert "Comparison of solve rate" in page.inner_text("h2")


def test_lineage_reaches_the_base_through_another_runs_pruned_checkpoints(home):
    often = ["checkpoints={every_steps:1,keep:1}", "evaluation.held_out=false"]
    home.train("first", *often)
    assert list(home.path.glob("store/pruned/*"))
    summary = home.train("second", *often, "resume_from=first", "train.lr=0.01", "train.steps=5")
    assert [*home.lineage("second").values()].count("checkpoint") == 5
    home.command("evaluate", "source=second", "evaluation.held_out_size=2", "run.name=e")
    assert set(home.lineage("e")) > {Path(summary["model_path"]).name}
    assert (
        home.mlflow.get_run(summary["mlflow_run_id"]).data.tags["rollforge.metric"] == "solve_rate"
    )


@pytest.mark.needs("chromium")
def test_a_script_in_a_log_stays_text_even_with_no_content_policy(home, opened, tmp_path):
    records = [tool_chat(HOSTILE, HOSTILE, task_id=HOSTILE, reward=1, scores={HOSTILE: 1})]
    logs = write_lines(tmp_path / "logs.jsonl", [*records, chat(HOSTILE, HOSTILE, reward=-1)])
    home.command("curate", f"input={logs}", "filter=lenient", "run.name=hostile <b>&")
    page = opened(home.run("hostile <b>&") / "report.html")
    assert page.inner_text("h1") == "hostile <b>&"
    assert "dropped: low_reward" in page.inner_text("body")
    for at in (0, 1):
        page.select_option("#set", index=at)
        assert page.inner_text(".chat").count(HOSTILE) >= 2
    assert (page.evaluate("window.hacked"), page.locator("img").count()) == (None, 0)


@pytest.mark.needs("chromium")
def test_the_report_marks_the_trained_tokens_of_both_sides_as_text(home, opened, tmp_path):
    pairs = [{"prompt": f"{n} {HOSTILE}", "chosen": HOSTILE, "rejected": "No"} for n in range(5)]
    given = "+recipe=from_logs", f"input={write_lines(tmp_path / 'pairs.jsonl', pairs)}", "loss=dpo"
    home.command("train_recipe", *given, *SMALL[1:3], "train.steps=1", "run.name=hostile")
    page = opened(home.run("hostile") / "report.html")
    page.click("#examples summary")
    for side, reply in (("chosen", HOSTILE), ("rejected", "No")):
        assert page.locator(f".{side} mark").all_inner_texts() == [f" {reply}<|end|>"] * 3
        assert HOSTILE in page.inner_text(f".{side} .context")
    assert (page.evaluate("window.hacked"), page.locator("img").count()) == (None, 0)


def test_the_champion_changes_only_for_a_better_score_on_the_same_banks(home, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")  # A registry of its own.
    mean = []

    def measure(scorer, roles, problems, live=None):
        own = mean[0] if live else 0.4  # Only the base is scored from its folder.
        outcomes = {"policy": [(p.id, own) for p in problems]}
        return evaluate.Measured("solve_rate", outcomes, info={"placements": {}})

    monkeypatch.setattr(evaluate.EnvScorer, "measure", measure)
    mean[:], found = [0.4], []
    tie = home.train("tie", "train.steps=1", "evaluation.held_out=false")["registered"]
    assert not tie["champion"] and "no better than its base" in tie["verdict"]
    for seed, score, size in [(1, 0.5, 5), (2, 0.5, 5), (3, 0.9, 6), (4, 0.6, 5), (1, 0.5, 5)]:
        mean[:] = [score]
        arguments = f"seed={seed}", f"evaluation.proxy_size={size}", "evaluation.held_out=false"
        summary = home.train(f"s{seed}", "train.steps=1", *arguments)
        found.append(summary["registered"])
    assert [one["champion"] for one in found] == [True, False, False, True, False]
    assert "no worse" in found[1]["verdict"] and "other banks" in found[2]["verdict"]
    assert found[4]["verdict"] in home.output
    assert found[0]["version"] == found[4]["version"]
    holder = home.mlflow.get_model_version_by_alias("sokoban_grpo", "champion")
    assert holder.tags["path"] == home.summary("s4")["model_path"]
    assert home.lineage("s4")[holder.tags["base"]] == "base"

    mean[:] = [0.7]  # Shaping is no part of the score, so this is the same contest.
    shaped = home.train("shaped", "train.steps=1", *arguments, "env.distance_shaping=0.2")
    assert shaped["registered"]["champion"]
    loss = {"banks": "b", "metric": "loss"}
    assert beats(loss | {"proxy": "1.0"}, loss | {"proxy": "2.0"})
