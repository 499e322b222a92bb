import pytest

import tasks  # noqa: F401  Turns off telemetry before any library is imported.


@pytest.fixture(scope="session")
def smollm2():
    from components.models.source import locate

    return locate("HuggingFaceTB/SmolLM2-135M-Instruct", None)[0]
