"""Tasks and episodes: `Environment`, `OutcomeJudge` and `EpisodeRunner`, and the plans and logs of trials."""
