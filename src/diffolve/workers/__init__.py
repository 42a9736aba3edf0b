"""Other processes and machines: pools, and how code reaches them. Private."""
