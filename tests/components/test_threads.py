from concurrent.futures import Future
from queue import SimpleQueue

from components.common.threads import _serve


def test_a_thread_that_is_abandoned_as_its_call_returns_ends_quietly():
    def abandon(_):
        raise SystemExit

    jobs, outcome = SimpleQueue(), Future()
    outcome.add_done_callback(abandon)
    jobs.put((lambda: 7, outcome))
    jobs.put(None)
    _serve(jobs)
    assert outcome.result() == 7
