"""One Prefect flow and one Hydra entry for each command."""

import importlib.util
from pathlib import Path

for _name in ("tasks", "components", "conf"):
    _found = importlib.util.find_spec(_name)
    if _found and _found.origin != str(Path(__file__).parents[1] / _name / "__init__.py"):
        raise SystemExit(
            f"error: {_found.origin or _name} hides rollforge's own {_name}. Run `rollforge FLOW "
            "...` in place of `python -m flows.FLOW ...`"
        )

import tasks  # noqa: E402, F401  It turns off telemetry, and must do so before Prefect is imported.
from components.common.garbage import collect_less_often  # noqa: E402

collect_less_often()
