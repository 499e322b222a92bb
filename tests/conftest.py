import pytest

import tasks  # noqa: F401  Turns off telemetry before any library is imported.


@pytest.fixture(scope="session")
def smollm2():
    from components.models.source import locate

    return locate("HuggingFaceTB/SmolLM2-135M-Instruct", None)[0]


@pytest.fixture
def endpoint(monkeypatch):
    from tests.scripted_endpoint import ScriptedEndpoint

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    server = ScriptedEndpoint()
    yield server
    server.close()
