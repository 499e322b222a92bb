"""Small helpers that every other package uses: errors, settings, seeds, chat messages."""
