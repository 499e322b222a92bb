"""Turns episodes and logs into examples, trains on them, and exports the trained model."""
