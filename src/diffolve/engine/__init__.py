"""The core: the loop over hooks. It names no algorithm, and does no I/O. Private."""
