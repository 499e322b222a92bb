_target_: components.judges.WeightedJudge
judges:
  outcome: { _target_: components.judges.OutcomeJudge }
  process: { _target_: components.judges.ProcessJudge }
weights: { outcome: 0.8, process: 0.2 }
