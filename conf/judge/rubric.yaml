# Set judge.endpoint.url and judge.endpoint.model.
_target_: components.judges.RubricJudge
criteria: >-
  Did the agent do what the user asked? Is what it told the user true to its tools' results?
  Did it get there without needless steps? Length earns nothing.
