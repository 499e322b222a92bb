_target_: components.judges.ProcessJudge
