"""A recipe with several roles, which `flows.train_recipe` hands over."""

from pathlib import Path
from typing import Any

from prefect import flow

from components.io.store import read_manifest
from flows.cli import display, progress
from tasks.base import prepare_base
from tasks.evaluate import make_banks
from tasks.swarm_config import TeamConfig
from tasks.team_evaluate import score_team
from tasks.team_run import TeamRun
from tasks.team_train import train_team


@flow(name="train_recipe", validate_parameters=False)
def train_with_team(run: TeamRun) -> None:
    with run.opened():
        run.on_step.append(progress.team_step)
        bases = {role: prepare_base(run, source) for role, source in run.sources.items()}
        banks = make_banks(run)

        # Each server trains, merges and validates its own model, as a child run.
        team = train_team(run, refresh=run.has_lost_a_model(train_team.cached(run)))
        folders = {role: Path(own["model_path"]) for role, own in team.info["roles"].items()}
        trained = {role: (read_manifest(folder), folder) for role, folder in folders.items()}

        scores = {split: score_team(run, bases, trained, bank) for split, bank in banks.items()}
        run.report(team, scores)


def start(config: TeamConfig) -> dict[str, Any]:
    run = TeamRun(config, config.run_name(config.recipe))
    run.launch(train_with_team)
    rows: dict[str, Any] = {}
    names = {"base": "untrained", "trained": "trained alone", "team": "all trained"}
    for role, own in run.summary["roles"].items():
        split = "held_out" if config.evaluation.held_out else "proxy_lineups"
        label = "held-out" if config.evaluation.held_out else "proxy"
        rows |= {
            f"{role}, {label}, {name}": own["evaluation"][split][key] for key, name in names.items()
        }
    display.scores(rows)
    display.facts({role: run.folder_of(role).path / "model" for role in run.summary["roles"]})
    display.facts({"report": run.folder.path / "report.html"})
    display.facts({"summary": run.folder.path / "summary.json"})
    return run.summary
