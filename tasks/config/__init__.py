"""The typed config. A default that no YAML file sets is the one written in these classes."""
