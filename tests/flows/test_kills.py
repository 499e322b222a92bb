"""Real processes, each with its own embedded servers, killed for real."""

import os
import random
import signal
import subprocess
import sys
import time

import psutil

from tasks.runtime.prefect_server import prefect_server
from tests.flows.home import SMALL, Home, worked

KILLS = int(os.environ.get("ROLLFORGE_KILLS", 3))
STEPS = 12 * KILLS
# Wide enough for a save and a merge to last long enough to be hit.
SETTINGS = [
    *SMALL,
    "model.scratch.width=192",
    f"train.steps={STEPS}",
    "checkpoints={every_steps:4,keep:1}",
    "guard.enabled=false",
    "run.name=a",
]


class Process(subprocess.Popen):
    def __init__(self, home, *arguments, share=False):
        self.home = home
        dropped = () if share else ("PREFECT_API_URL", "MLFLOW_TRACKING_URI")
        super().__init__(
            [sys.executable, "-m", "flows.train_recipe", *arguments, f"home={home.path}"],
            env={k: v for k, v in os.environ.items() if k not in dropped}
            | {"MARK": str(home.path)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def wait_for(self, condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert self.poll() is None, self.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.001)

    def wait_for_new(self, pattern):
        def matches():
            try:
                return set(self.home.path.glob(pattern))
            except FileNotFoundError:  # A folder went while it was being read.
                return set()

        before = matches()
        self.wait_for(lambda: matches() - before)

    def finish(self):
        """Its output, once it and everything that it started have gone."""
        output = self.communicate(timeout=600)[0]
        mark = str(self.home.path)
        marked = [
            p
            for p in psutil.process_iter(["environ"])
            if (p.info["environ"] or {}).get("MARK") == mark
        ]
        _, alive = psutil.wait_procs(marked, timeout=10)
        assert [p for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []
        return output


def moments(rng):
    """Mid-save and mid-merge are aimed at; the others fall where they may."""

    def mid_save(process):
        process.wait_for_new("cache/train-*")
        process.wait_for_new("store/scratch/*/weights.safetensors")

    def in_training(process):
        process.wait_for_new("cache/train-*")
        time.sleep(rng.uniform(0, 0.6))

    def at_start(_process):
        time.sleep(rng.uniform(2, 14))

    def mid_merge(process):
        process.wait_for_new("store/scratch/*/config.json")

    def after(stage):
        return lambda process: (
            process.wait_for_new(f"cache/{stage}-*"),
            time.sleep(rng.uniform(0, 0.2)),
        )

    if KILLS < 7:
        return [mid_save, *[in_training] * (KILLS - 2), mid_merge]
    middle = rng.choices([mid_save, in_training, in_training, at_start], k=KILLS - 5)
    return [at_start, mid_save, *middle, mid_merge, after("merge"), after("validate")]


def test_sigkill_at_any_moment_loses_nothing_and_leaves_nothing(home, tmp_path, monkeypatch):
    home.command("train_recipe", *SETTINGS)
    unbroken = home.summary("a")
    returns = home.curve(unbroken, "rollout/return")
    for name in ("PREFECT_API_URL", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(name)

    killed, newest = Home(tmp_path / "killed"), 0
    for moment in moments(random.Random(0)):
        process = Process(killed, *SETTINGS)
        moment(process)
        process.kill()
        process.finish()
        kept = killed.checkpoints("a")
        print(f"killed {moment.__name__}, with checkpoints {list(kept)}")
        assert max(kept, default=0) >= newest
        assert not kept or (kept[max(kept)] / "weights.safetensors").exists()
        newest = max(kept, default=0)
    assert newest == STEPS

    process = Process(killed, *SETTINGS)
    output = process.finish()
    assert process.returncode == 0, output
    ours = (
        "step ",
        "warning: no group",
        "held-out",
        "proxy",
        "note",
        "status",
        "cached",
        "model",
        "registry",
        "report",
        "summary",
        " ",
        *("getting ready", "starting", "build the", "make the", "merge", "validate", "evaluate"),
        "train steps",
    )
    assert all(line.startswith(ours) for line in output.splitlines()), output
    summary = killed.summary("a")
    assert "train" not in worked(summary)
    assert [summary[key] for key in ("weights_digest", "evaluation")] == [
        unbroken["weights_digest"],
        unbroken["evaluation"],
    ]
    assert [run.info.status for run in killed.mlflow_runs("a")] == ["FINISHED"]
    assert killed.curve(summary, "rollout/return") == returns
    assert [step for step, _ in killed.curve(summary, "proxy/solve_rate")] == list(
        range(4, STEPS + 1, 4)
    )
    assert not list(killed.path.glob("store/scratch/*"))
    with prefect_server(killed.path) as url:
        assert set(killed.prefect_states("a", url)[0]) == {"Crashed", "Completed"}


def test_any_command_corrects_the_records_of_a_dead_run_and_spares_a_live_one(home):
    process = Process(home, *SETTINGS, "train.steps=100000", share=True)
    process.wait_for_new("cache/train-*")
    home.train("b", "train.steps=1")
    assert (home.summary("a"), home.mlflow_runs("a")[0].info.status) == (None, "RUNNING")
    process.kill()
    process.finish()

    assert "has not finished" in home.command("replay", "source=a", status=1)
    summary = home.summary("a")
    assert (summary["status"], summary["evaluation"]["proxy"]) == ("failed", None)
    assert "the process died" in summary["stop_reason"]
    assert home.mlflow_runs("a")[0].info.status == "KILLED"
    flows, tasks = home.prefect_states("a")
    assert flows == ["Crashed"]
    assert "Running" not in {state for _, state in tasks}


def ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)


def sigterm_to_each_process(process):
    """As Slurm and systemd end a job. Prefect's server is one of them."""
    for each in (process, *psutil.Process(process.pid).children(recursive=True)):
        each.terminate()


def test_a_signal_to_all_of_a_runs_processes_saves_and_exits_quietly(tmp_path):
    home, reached = Home(tmp_path / "home"), 0
    for stop, status in ((ctrl_c, 130), (sigterm_to_each_process, 143)):
        process = Process(home, *SETTINGS, "train.steps=100000")
        process.wait_for_new("cache/proxy_evaluation-*")
        time.sleep(0.2)
        stop(process)
        output = process.finish()
        assert (process.returncode, "Traceback" in output) == (status, False), output
        assert home.summary("a")["steps"] == max(home.checkpoints("a")) > reached
        reached = max(home.checkpoints("a"))
