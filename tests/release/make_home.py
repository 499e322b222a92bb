"""Writes home.tar.xz, a small home, with the given checkout of the release.

python -m tests.release.make_home CHECKOUT
"""

import getpass
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tarfile
import time
from contextlib import chdir, closing
from pathlib import Path

from tests.release import source_tree
from tests.release.inputs import SHOP, SOKOBAN, TINY, WEAVE, write_logs

ARCHIVE = Path(__file__).with_name("home.tar.xz")
WRITTEN_AT = Path("/tmp/rollforge-release/outputs")  # Stored files name it, so it is neutral.

GRPO = f"+recipe=sokoban_grpo {SOKOBAN}"
LORA = f"{GRPO} start_from=grpo-0 model.lora={{rank:2}}"
COMMANDS = [
    f"train_recipe {GRPO} seed=0 run.name=grpo-0",
    f"train_recipe {GRPO} seed=1 run.name=grpo-1",
    f"train_recipe {LORA} train.steps=2 run.name=lora",
    f"train_recipe +recipe=tool_agent_sft {SHOP} checkpoints.keep=1 run.name=sft",
    f"train_recipe +recipe=from_logs {TINY} input=logs.jsonl train.steps=2 checkpoints.keep=1 "
    "run.name=from-logs",
    f"train_recipe +recipe=weave_bootstrap {WEAVE} rounds=1 dpo=null checkpoints.keep=1 "
    "run.name=weave",
    "curate input=logs.jsonl run.name=curated",
]


def write_stopped_run():
    """A long run that gets SIGTERM after its first checkpoint."""
    arguments = f"{GRPO} seed=2 train.steps=1000 run.name=stopped".split()
    with subprocess.Popen([sys.executable, "-m", "flows.train_recipe", *arguments]) as process:
        while process.poll() is None and not any(WRITTEN_AT.glob("runs/stopped/checkpoints/*")):
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 143


def neutralise(tree):
    """Takes this machine's folders out of Prefect's records, then checks every file."""
    folders = {tree: "/src", sys.prefix: "/venv", Path.home(): "/home", ARCHIVE.parents[2]: "/src"}
    with closing(sqlite3.connect(WRITTEN_AT / "prefect" / "prefect.db")) as database, database:
        # The stopped run left a traceback, and the path of its exception.
        for table, column in (("log", "message"), ("artifact", "data")):
            database.executemany(
                f"UPDATE {table} SET {column} = replace({column}, ?, ?)",
                [(str(folder), neutral) for folder, neutral in folders.items()],
            )
    for path in WRITTEN_AT.glob("*/*.db"):  # Folds in the write-ahead log, and drops old rows.
        with closing(sqlite3.connect(path)) as database:
            database.executescript("PRAGMA journal_mode=DELETE; VACUUM")

    names = "|".join(map(re.escape, [socket.gethostname(), getpass.getuser()]))
    paths = "|".join(re.escape(str(folder)) for folder in folders)
    private = re.compile(rf"{paths}|[\"'/@ ]({names})[\"'/@ ]".encode())
    for path in WRITTEN_AT.rglob("*"):
        if path.is_file() and (found := private.search(path.read_bytes())):
            raise SystemExit(f"{path} holds {found[0]!r}")


def pack():
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        archive.add(WRITTEN_AT, "outputs", filter=anonymous)


def unpack(folder):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    home = folder / "outputs"
    # MLflow stores absolute paths. Left alone, it would write to where the home was made.
    with closing(sqlite3.connect(home / "mlflow" / "mlflow.db")) as database, database:
        for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
            database.execute(
                f"UPDATE {table} SET {column} = replace({column}, ?, ?)",
                (str(WRITTEN_AT), str(home)),
            )
    return home


def main(tree):
    WRITTEN_AT.parent.mkdir()
    with source_tree.using(tree) as teacher, chdir(WRITTEN_AT.parent):
        write_logs(WRITTEN_AT.parent)
        with Path("logs.jsonl").open("a") as logs:
            logs.write('{"text": "In no known format."}\n')
        for command in COMMANDS:
            source_tree.run(*command.replace("$TEACHER", teacher).split())
        write_stopped_run()
    neutralise(tree)
    pack()
    shutil.rmtree(WRITTEN_AT.parent)  # So that no test can read the original in place of its copy.


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
