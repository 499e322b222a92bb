"""What the user is told of an error, in place of a traceback through our code."""

import errno
import shutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from components.common.errors import RollforgeError, is_out_of_memory
from components.common.interrupt import Interrupted
from components.common.process_state import is_users_file, users_lines

_DISK_FULL = ("no space left on device", "disk is full", "disk quota exceeded")
_NEXT_TO_NOTHING = 4_000_000  # Free bytes. A write that failed may have given back what it took.
_OUT_OF_MEMORY = (
    "out of memory. Lower train.token_budget or sampler.cache_tokens (with vLLM, "
    "sampler.gpu_memory), or set train.checkpoint_activations=true or "
    "train.offload_optimizer=true, and run again to carry on. If the weights themselves do not "
    "fit, take model.lora, model.dtype=bfloat16, model.four_bit or a smaller model"
)


def explanation(error: BaseException) -> str | None:
    """The message to show for an error. None for a bug, whose traceback is more useful."""
    for cause in _causes(error):
        if any(words in str(cause).lower() for words in _DISK_FULL):
            return (
                "the disk is full. Free some space, as with `python -m flows.runs gc=true`, and "
                "run the same command again to carry on"
            )
        if is_out_of_memory(cause):
            return _OUT_OF_MEMORY
    if isinstance(error, RollforgeError | ChildProcessError):
        return str(error)
    blocked = (errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EEXIST)
    if isinstance(error, OSError) and error.errno in blocked:
        return f"{error.filename}: {error.strerror}"
    return None


def users_traceback(error: BaseException) -> str | None:
    """The error with only the lines of the user's own files. None if it came through none."""
    for cause in _causes(error):
        lines = users_lines(cause)
        if lines or (isinstance(cause, SyntaxError) and is_users_file(cause.filename or "")):
            what = "".join(traceback.format_exception_only(cause)).rstrip()
            return f"in your code:\n{lines}{what}"
    return None


@contextmanager
def blaming_a_full_disk(home: Path) -> Iterator[None]:
    """Servers and databases fail in many ways when the disk is full, and few of them say so."""
    try:
        yield
    except Exception as error:
        place = next(folder for folder in (home, *home.parents) if folder.exists())
        if isinstance(error, Interrupted) or shutil.disk_usage(place).free > _NEXT_TO_NOTHING:
            raise
        raise OSError(errno.ENOSPC, "No space left on device", str(home)) from error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
