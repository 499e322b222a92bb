# Set judge.model.path, or judge.endpoint.url and judge.endpoint.model.
_target_: components.judges.YesNoJudge
questions:
  - Did the agent do what it was asked?
