"""Reads users' files, and writes Rollforge's versioned JSON, episodes and artifact store."""
