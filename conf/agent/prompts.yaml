_target_: components.agents.prompts.PromptAgent
