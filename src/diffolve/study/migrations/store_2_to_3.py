"""From the study store of diffolve 0.2.0 to that of 0.3.0, which knows the origin of each run.

The stored runs get no origin here. Only a study can tell whose they are: see `old_keys`.
"""

SNAPSHOTS = "snapshots (key TEXT PRIMARY KEY, snapshots BLOB NOT NULL)"
STATEMENTS = [
    f"CREATE TABLE {SNAPSHOTS}",
    "CREATE TABLE origins (key TEXT PRIMARY KEY, problem_identity TEXT NOT NULL, "
    "variant_identity TEXT NOT NULL, confirmed TEXT NOT NULL)",
    "CREATE INDEX origins_by_problem ON origins (problem_identity)",
    "CREATE INDEX origins_by_variant ON origins (variant_identity)",
]
