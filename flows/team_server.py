"""One server of a team, started by that team's run with a file of settings and its path."""

import sys
from pathlib import Path

from components.io.files import read_json
from flows.cli import command
from flows.swarm import start
from tasks.config import parse
from tasks.swarm_config import SwarmConfig

if __name__ == "__main__":
    sys.path += [path for path in sys.argv[2:] if path not in sys.path]  # The user's modules.
    settings = read_json(Path(sys.argv[1]))
    sys.exit(command("swarm", __doc__, [], lambda _: parse(SwarmConfig, settings), start))
