"""The `auto` preset, and the parts that it adds to the adaptive ones."""
