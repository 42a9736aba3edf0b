"""What a run found: as data, as text and as a figure. Private."""
