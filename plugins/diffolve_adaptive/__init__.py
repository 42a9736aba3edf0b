"""Parts that learn during a run or follow its progress, and the papers' presets made of them."""

from diffolve_adaptive.memory import SuccessMemory

__all__ = ["SuccessMemory"]
