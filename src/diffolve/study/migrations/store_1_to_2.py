"""From the study store of diffolve 0.1.0 to that of 0.2.0, which has three more tables."""

NEW_TABLES = (
    "witnesses (key TEXT PRIMARY KEY, identity TEXT, count INTEGER, points BLOB)",
    "traces (key TEXT PRIMARY KEY, names TEXT NOT NULL, numbers BLOB NOT NULL)",
    "fronts (key TEXT PRIMARY KEY, width INTEGER NOT NULL, fronts BLOB NOT NULL)",
)
STATEMENTS = [f"CREATE TABLE IF NOT EXISTS {table}" for table in NEW_TABLES]
