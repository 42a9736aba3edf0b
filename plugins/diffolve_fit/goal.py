"""What a fit adds to any config."""

FIT_GOAL = {
    "preset": "auto",
    "extras": ["levenberg-marquardt", "error-bars"],
    "stopping": "consensus",
}
