"""Running a model's Python in another process, under bubblewrap."""

from components.sandbox.folder import Folder
from components.sandbox.host import Ran, Sandbox
from components.sandbox.limits import Limits

__all__ = ["Folder", "Limits", "Ran", "Sandbox"]
