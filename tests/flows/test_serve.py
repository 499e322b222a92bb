import re
import shutil

import pytest

from components.common.errors import RollforgeError
from flows.cli.jobs import configured
from flows.cli.overrides import split_typed
from tasks.runtime.tracking import Mlflow, home_tag
from tests.flows.ui import free_port


@pytest.mark.parametrize(
    ("items", "arguments"),
    [
        (
            ["seed=1  train.steps=50 ", "", "+x.y=2\n~z"],
            ["seed=1", "train.steps=50", "+x.y=2", "~z"],
        ),
        (["input=my logs/a b.jsonl seed=1"], ["input=my logs/a b.jsonl", "seed=1"]),
        (["runs=[a, b] split=proxy"], ["runs=[a, b]", "split=proxy"]),
        (["'runs=[a,b]' \"to=a b\""], ["runs=[a,b]", "to=a b"]),
        (["env.system_prompt='Let x=1.' seed=1"], ["env.system_prompt='Let x=1.'", "seed=1"]),
        (["input=Ann's logs seed=1 to=it's"], ["input=Ann's logs", "seed=1", "to=it's"]),
        (["a=1 env.system_prompt=Say seed=3"], ["a=1", "env.system_prompt=Say seed=3"]),
        (["seed=0,1 -m", "-m seed=2,3"], ["seed=0,1", "-m", "-m", "seed=2,3"]),
        (["train={steps: 4, lr: 1} seed=1"], ["train={steps: 4, lr: 1}", "seed=1"]),
    ],
)
def test_an_item_of_the_form_may_hold_several_overrides(items, arguments):
    assert split_typed(items) == arguments


@pytest.mark.parametrize(
    ("arguments", "places"),
    [
        ("rounds=0 train.lr=-1 run.name=/x", "rounds train.lr run.name"),
        ("start_from=nope train.lr=-1", "start_from train.lr"),
        ("train=5 seed=x", "train seed"),
        ("env=sokobn env.size=5 modle=x filter=no seed=x", "env modle filter seed"),
        ("env.foo=1 env.max_turns=x train.steps=true", "env.foo env.max_turns train.steps"),
    ],
)
def test_every_mistake_is_named_and_nothing_else(arguments, places, tmp_path):
    with pytest.raises(RollforgeError) as raised:
        configured("train_recipe", ["+recipe=sokoban_grpo", f"home={tmp_path}", *arguments.split()])
    named = [re.match(r"[\w.]+", line)[0] for line in str(raised.value).splitlines()]
    assert sorted(named) == sorted(places.split())


@pytest.mark.parametrize("variable", ["PREFECT_API_URL", "MLFLOW_TRACKING_URI"])
def test_a_teams_server_that_is_down_is_named_without_its_password(home, monkeypatch, variable):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv(variable, f"http://me:secret@127.0.0.1:{free_port()}")
    home.train("r", status=1)
    assert f"{variable}=http://127.0.0.1:" in home.output and "secret" not in home.output


def test_two_homes_of_one_path_do_not_take_each_others_runs(tmp_path):
    first = home_tag(tmp_path / "outputs")
    assert home_tag(tmp_path / "outputs") == first
    shutil.rmtree(tmp_path / "outputs")
    assert home_tag(tmp_path / "outputs") != first


def test_a_deleted_experiment_takes_runs_again(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    client = Mlflow(tmp_path).client
    client.delete_experiment(client.get_experiment_by_name("rollforge").experiment_id)
    tracker = Mlflow(tmp_path).open("id", "r", {"ramp": [{"groups": 2}]})
    assert client.get_run(tracker.run_id).data.params == {"ramp": '[{"groups": 2}]'}
