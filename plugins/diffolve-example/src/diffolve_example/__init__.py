"""A published mutation, a preset and a problem suite, as a separate plugin package."""
