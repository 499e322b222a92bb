"""Give each turn its advantage, and keep the groups worth training on."""

from components.common.targets import build
from tasks.runtime.stage import step_task
from tasks.step import Step


@step_task(retry=False)
def filter(step: Step) -> None:
    config = step.run.config
    with step.timed("filter"):
        # Advantages come first: GiGPO compares turns across groups, dropped ones included.
        estimator = build(config.advantage)
        if metrics := getattr(estimator.func, "metrics", None):
            step.metrics |= metrics(step.turns, **estimator.keywords)
        step.turns = build(config.filter)(estimator(step.turns))
    step.metrics["filter/kept_share"] = step.turns["group"].n_unique() / step.groups
