"""Running commands as a user does, and reading what they leave."""

import importlib
import json
import os
import re
from pathlib import Path

from mlflow import MlflowClient
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter

from tasks.runtime.tracking import home_tag

SMALL = [
    "+recipe=sokoban_grpo",
    "model=tiny",
    "model.scratch={layers:1,width:16,heads:2}",
    "env.observation=grid",
    "env.max_turns=3",
    "filter=none",
    "tuned=none",
    "rollout={groups:2,group_size:4}",
    "train={steps:4,schedule:constant,warmup_steps:0,minibatch_episodes:null}",
    "checkpoints.every_steps=2",
    "evaluation={proxy_banks:2,proxy_size:8,held_out_size:24}",
]


class Home:
    def __init__(self, path, capsys=None):
        self.path = path
        self._capsys = capsys

    def command(self, flow, *arguments, status=0):
        """Runs it in this process, and returns what it printed."""
        found = importlib.import_module(f"flows.{flow}").main([*arguments, f"home={self.path}"])
        self.output = "".join(self._capsys.readouterr())
        assert found == status, self.output
        assert status or "the report was not written" not in self.output
        return self.output

    def train(self, name, *overrides, status=0):
        self.command("train_recipe", *SMALL, f"run.name={name}", *overrides, status=status)
        return self.summary(name)

    def run(self, name):
        return self.path / "runs" / name

    def summary(self, name):
        path = self.run(name) / "summary.json"
        return json.loads(path.read_text()) if path.exists() else None

    def checkpoints(self, name):
        """{step: folder}"""
        links = sorted(self.run(name).glob("checkpoints/*"))
        return {int(link.name.split("-")[1]): link.resolve() for link in links}

    @property
    def mlflow(self):
        default = f"sqlite:///{self.path}/mlflow/mlflow.db"
        return MlflowClient(os.environ.get("MLFLOW_TRACKING_URI", default))

    def mlflow_runs(self, name):
        experiment = self.mlflow.get_experiment_by_name("rollforge").experiment_id
        query = f"tags.`rollforge.home` = '{home_tag(self.path)}' and run_name = '{name}'"
        return self.mlflow.search_runs([experiment], query)

    def curve(self, summary, metric):
        points = self.mlflow.get_metric_history(summary["mlflow_run_id"], metric)
        return sorted((point.step, point.value) for point in points)

    def lineage(self, name):
        """{digest: kind} of what MLflow holds for the run. No parent may be missing."""
        run_id = self.summary(name)["mlflow_run_id"]
        folder = Path(self.mlflow.download_artifacts(run_id, "lineage"))
        records = [json.loads(path.read_text()) for path in folder.iterdir()]
        kinds = {record["digest"]: record["kind"] for record in records}
        assert {parent for record in records for parent in record["parents"]} <= set(kinds)
        return kinds

    def prefect_states(self, name, url=None):
        """The states of the run's flow runs, and the (name, state) of their task runs."""
        tags = FlowRunFilter(tags={"all_": [home_tag(self.path), f"run:{name}"]})
        with SyncPrefectClient(url or os.environ["PREFECT_API_URL"]) as client:
            flows = client.read_flow_runs(flow_run_filter=tags)
            tasks = client.read_task_runs(flow_run_filter=tags)
        return [f.state_name for f in flows], [(kind_of(t.name), t.state_name) for t in tasks]

    def prefect_graph(self, name):
        """By task name: the graph's (upstream, downstream) edges, and its (outer, inner) tasks."""
        tags = FlowRunFilter(tags={"all_": [home_tag(self.path), f"run:{name}"]})
        with SyncPrefectClient(os.environ["PREFECT_API_URL"]) as client:
            (flow_run,) = client.read_flow_runs(flow_run_filter=tags)
            graph = client.request(
                "GET", "/flow_runs/{id}/graph-v2", path_params={"id": flow_run.id}
            )
        nodes = dict(graph.json()["nodes"])
        names = {key: kind_of(node["label"]) for key, node in nodes.items()}
        return [
            {
                (names[other["id"]], names[key])
                for key, node in nodes.items()
                for other in node[part]
            }
            for part in ("parents", "encapsulating")
        ]


def kind_of(title):
    """A task's title, less its phase and its step numbers, or the suffix that Prefect gave it."""
    return re.sub(r"^[\w-]+: |,? steps? \d.*|-[0-9a-f]{3}$", "", title)


def worked(summary):
    """The stages that were not cached."""
    return [stage["name"] for stage in summary["stages"] if not stage["cached"]]
