"""What the terminal shows at the end of a training run."""

from typing import Any

from components.report.baselines import baselines_in, not_beaten
from flows.cli import display, output
from tasks.runtime.folders import RunFolder

_LINEUPS = {"base": "untrained", "trained": "trained alone", "team": "all trained"}


def show_training(folder: RunFolder, summary: dict[str, Any]) -> None:
    roles = summary.get("roles", {})
    for role, own in (roles or {"": summary}).items():
        if own.get("validation") and not own["validation"]["differs_from_base"]:
            output.facts({"unchanged": f"the {role or 'model'} equals its base; see the warnings"})
    if rows := _role_scores(roles) or _scores(summary):
        display.scores(rows)
    for sentence in not_beaten(summary["evaluation"]["held_out"]):
        output.facts({"note": sentence})
    for role, own in roles.items():
        held_out = own["evaluation"]["held_out"]
        for sentence in not_beaten(held_out | {"trained": held_out["team"]}):
            output.facts({"note": f"{role}: {sentence}"})
    display.benchmark(summary.get("benchmark", {}))
    display.calls(summary.get("calls", {}))
    display.failures(summary["failures"])
    reason = f": {summary['stop_reason']}" if summary["stop_reason"] else ""
    stages, registered = summary["stages"], summary.get("registered")
    output.facts(
        {
            "status": f"{summary['status']} at step {summary['steps']}{reason}",
            "cached": f"{sum(stage['cached'] for stage in stages)} of {len(stages)} stages",
            "estimate": summary.get("estimate") and _describe(summary["estimate"]),
            "registry": registered and "{name} version {version}: {verdict}".format(**registered),
            **{role: folder.path.with_name(own["run"]) / "model" for role, own in roles.items()},
        }
    )
    display.files(folder, "model", "adapter", "report.html", "summary.json")


def _scores(summary: dict[str, Any]) -> dict[str, Any]:
    proxy, held_out = summary["evaluation"]["proxy"], summary["evaluation"]["held_out"]
    rows = {"held-out, trained": held_out["trained"], "held-out, untrained": held_out["base"]}
    rows |= {f"held-out, {name}": score for name, score in baselines_in(held_out).items()}
    rows |= {f"proxy, step {summary['selected_step']}": proxy} if proxy else {}
    rows |= {"proxy, untrained": base} if (base := summary["evaluation"].get("proxy_base")) else {}
    return rows if any(rows.values()) else {}


def _role_scores(roles: dict[str, Any]) -> dict[str, Any]:
    rows: dict[str, Any] = {}
    for role, own in roles.items():
        held_out = own["evaluation"]["held_out"]
        label, found = (
            ("held-out", held_out)
            if held_out["base"]
            else ("proxy", own["evaluation"]["proxy_lineups"])
        )
        rows |= {f"{role}, {label}, {name}": found.get(key) for key, name in _LINEUPS.items()}
        rows |= {f"{role}, {label}, {name}": score for name, score in baselines_in(found).items()}
    return rows


def _describe(estimate: dict[str, Any]) -> str:
    memory = ", ".join(f"{n / 1e9:.1f} GB on {at}" for at, n in estimate["memory_bytes"].items())
    needed, free = estimate["disk_bytes"] / 1e9, estimate["free_disk_bytes"] / 1e9
    time = f"{estimate['steps']} steps in {estimate['minutes']:.0f} minutes"
    return f"{time}; memory {memory}; disk {needed:.2f} GB of the {free:.0f} free"
