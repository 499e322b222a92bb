"""Environments: where problems come from, and how a reply changes one."""
