# Your own: set env.tasks=FILE and env.tools=[module.function,...].
_target_: components.envs.tools.OwnTasksEnv
