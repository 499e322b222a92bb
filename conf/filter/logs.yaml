# For logs: every rule, at its default.
min_reward: -0.5
