"""The training stage. Start at `chain.py`, which strings together the segments of `segment.py`."""
