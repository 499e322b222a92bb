_target_: components.agents.function.FunctionAgent # Set agent.function.
