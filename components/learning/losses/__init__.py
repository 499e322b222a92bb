"""One file for each loss. To add your own, subclass `Loss`; `sft.py` is the shortest example.

This module imports none of the losses. Cache keys follow imports, so editing one loss must not
retrain the recipes that use another.
"""

from components.types import Loss, LossOutput, TokenBatch

__all__ = ["Loss", "LossOutput", "TokenBatch"]
