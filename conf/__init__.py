"""Hydra's YAML. It is a package so that it ships in the wheel."""
