"""A preset is a mapping of `[algorithm]` keys."""

# With CR = 1 the trial is the mutant, whose formulas commute with rotation.
EITHER_OR = {"mutation": "either-or", "control": {"name": "fixed", "CR": 1.0}}
