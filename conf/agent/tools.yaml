_target_: components.agents.tools.ToolAgent
