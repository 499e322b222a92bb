_target_: components.agents.weave.WeaveAgent
