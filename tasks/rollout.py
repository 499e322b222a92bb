"""Play fresh training problems with the current policy."""

from components.envs.splits import training_problems
from components.seeds import derive_seed
from tasks.stage import step_task
from tasks.step import Step


@step_task(retry=True)
def rollout(step: Step) -> None:
    config, player = step.run.config, step.trainer.player
    before = player.sampler.tokens_computed
    with step.timed("rollout"):
        step.episodes = player.play(
            training_problems(step.run.env, step.groups, config.seed, step.number),
            config.rollout.group_size,
            config.rollout.temperature,
            seed=derive_seed(config.seed, step.number),
            policy_version=step.number - 1,
        )
    step.metrics["tokens/rollout_distinct"] = player.sampler.tokens_computed - before
