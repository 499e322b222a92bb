"""One Prefect flow and one Hydra entry for each command."""

import tasks  # noqa: F401  It turns off telemetry, and must do so before Prefect is imported.
