"""Files: the user's text and records, our versioned JSON, and the artifact store."""
