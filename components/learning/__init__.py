"""From episodes to new weights, and from weights to an export."""
