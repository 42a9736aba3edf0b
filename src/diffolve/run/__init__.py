"""Running a search: the driver, ask and tell, and `minimize`. Private."""
