"""A run that trains several models on one workflow."""

from collections.abc import Callable

from components.agents.team import Workflow
from components.common.targets import build
from components.io.files import DamagedFile, json_digest
from components.io.store import read_manifest
from components.types import Artifact
from tasks.base import find_source
from tasks.config import verdict_settings
from tasks.runtime.fingerprints import code_digest, section_digest
from tasks.runtime.folders import RunFolder
from tasks.runtime.run import Run
from tasks.swarm_config import TeamConfig
from tasks.training_run import online_code


class Driver:
    def __init__(self, *_: object) -> None:
        raise NotImplementedError("a team now plays in process, through TeamAgent")

    async def play(self, *_: object) -> list[dict[str, float | None]]:
        raise NotImplementedError


class TeamRun(Run[TeamConfig]):
    def __init__(self, config: TeamConfig, name: str) -> None:
        self.workflow: Workflow = build(config.env)
        self.sources = {r: find_source(s.model, s.seed) for r, s in config.servers.items()}
        self.on_step: list[Callable[[int, dict[str, float]], None]] = []
        servers = {
            role: [
                server.training_settings(),
                server.frozen,
                self.sources[role].identity,
                online_code(server),
            ]
            for role, server in config.servers.items()
        }
        own = config.model_dump(mode="json", include={"seed", "shares", "shared_reward"})
        workflow = [verdict_settings(config.env), section_digest(config.env)]
        # A model's episodes depend on the workflow, and on every other model.
        code = code_digest("tasks.team_train", "tasks.swarm_run")
        self.play_digest = json_digest([own, workflow, servers, code])
        super().__init__(config, name, {"play": self.play_digest})

    def folder_of(self, role: str) -> RunFolder:
        return RunFolder.named(self.config.home, f"{self.folder.name}-{role}")

    def has_lost_a_model(self, team: Artifact | None) -> bool:
        folders = [self.store.root / "model" / digest for digest in (team.parents if team else ())]
        try:
            return not all(self.store.is_whole(read_manifest(folder)) for folder in folders)
        except DamagedFile:
            return True

    def report(self, team: Artifact, scores: dict[str, dict[str, dict[str, Artifact]]]) -> None:
        """`scores` are by split, role and lineup."""
        self.summary["roles"] = {}
        for role, own in team.info["roles"].items():
            found = {
                split: {lineup: made.info["scores"][role] for lineup, made in roles[role].items()}
                for split, roles in scores.items()
            }
            evaluation = {
                "proxy": found["proxy"]["trained"],
                "proxy_lineups": found["proxy"],
                "held_out": dict.fromkeys(("trained", "base", "team", "random"))
                | found.get("held_out", {}),
            }
            self.summary["roles"][role] = own | {
                "run": self.folder_of(role).name,
                "evaluation": evaluation,
            }
            self.summary["stop_reason"] = self.summary["stop_reason"] or own["stop_reason"]
            for split, lineups in found.items():
                self.track_scores(f"{split}/{role}", lineups)
        self.summary["steps"] = max(own["steps"] for own in team.info["roles"].values())
        self.conclude(
            team, *(a for roles in scores.values() for own in roles.values() for a in own.values())
        )
