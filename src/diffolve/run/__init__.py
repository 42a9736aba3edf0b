"""Running a search: ask and tell, the driver, `minimize` and results. Private."""
