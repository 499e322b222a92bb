"""Cache keys follow imports, so editing a log reader or weave must not retrain an online run."""

import subprocess
import sys

CODE = """
import sys
import components.advantages, components.filters, components.judges
print(*sys.modules, sep="\\n")
"""


def test_online_judges_and_filters_import_no_log_reader_and_no_sandbox():
    loaded = subprocess.check_output([sys.executable, "-c", CODE], text=True).split()
    assert "components.judges.outcome" in loaded
    assert not [
        name for name in loaded if name.startswith(("components.logs", "components.sandbox"))
    ]
