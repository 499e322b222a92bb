_target_: components.judges.OutcomeJudge
