"""For the scripts here: runs the commands of any checkout of rollforge."""

import importlib
import os
import sys
from contextlib import contextmanager

from tests.release.inputs import teacher
from tests.scripted_endpoint import ScriptedEndpoint


@contextmanager
def using(tree):
    """Takes `flows` from `tree`, on one thread. Yields the URL of weave's teacher."""
    sys.path.insert(0, str(tree))
    os.environ |= {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1", "no_proxy": "127.0.0.1"}
    for name in ("PREFECT_API_URL", "MLFLOW_TRACKING_URI", "OPENAI_API_KEY"):
        os.environ.pop(name, None)
    flows = importlib.import_module("flows")
    assert flows.__file__.startswith(str(tree)), f"{tree} is not a checkout of rollforge"
    endpoint = ScriptedEndpoint()
    endpoint.answer = teacher
    try:
        yield endpoint.url
    finally:
        endpoint.close()


def run(flow, *arguments):
    if importlib.import_module(f"flows.{flow}").main(list(arguments)):
        raise SystemExit(f"flows.{flow} failed: {' '.join(arguments)}")
