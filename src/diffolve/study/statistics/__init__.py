"""From stored runs to ranks, tests and effect sizes. SciPy is imported only when it is needed."""
