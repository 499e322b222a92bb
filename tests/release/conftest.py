import sys

import pytest

from tests.release.make_home import unpack


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working folder. Commands add it to `sys.path`, which is restored afterwards."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def old_home(home, workdir, monkeypatch):
    """A copy of the home that the release wrote, with its own MLflow database."""
    home.path = unpack(workdir)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    return home
