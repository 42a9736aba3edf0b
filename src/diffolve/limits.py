"""Sizes beyond which input is refused at once."""

MIN_POPULATION = 4
MAX_VARIABLES = 1_000_000
MAX_COORDINATES = 50_000_000  # members times variables: 400 MB for one copy of the population
MAX_BUDGET = 10**15  # still exact as a float, and so in JSON
MAX_BOUND = 1e300  # leaves room for a mutant to overshoot the box without overflow
MAX_IN_FLIGHT = 100_000
MAX_FILE_BYTES = 1_000_000
MAX_NESTING = 10
MAX_TRACES = 200
MAX_OBJECTIVES = 20
MAX_FRONT = 10_000
MAX_OPTIMA = 10_000
