"""The preset of a fit, and the parts that it adds to any config."""

FIT_GOAL = {
    "preset": "auto",
    "extras": ["levenberg-marquardt", "error-bars"],
    "stopping": "consensus",
}
