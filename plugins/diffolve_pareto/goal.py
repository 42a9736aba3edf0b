"""What a run with several objectives changes in any config."""

FRONT_GOAL = {
    "preset": "pareto",
    "counterparts": {"constraint_handling": "dominance", "selection": "non-dominated"},
}
