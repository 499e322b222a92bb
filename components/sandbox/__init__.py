"""Runs Python code that a model wrote in a separate process, isolated by bubblewrap."""

from components.sandbox.folder import Folder
from components.sandbox.host import Sandbox, SandboxResult
from components.sandbox.limits import Limits

__all__ = ["Folder", "Limits", "Sandbox", "SandboxResult"]
