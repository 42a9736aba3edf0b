"""What it takes to go on with the store of an earlier release."""
