"""`make bench` times whole updates, ours and TRL's in turn. See docs/performance.md."""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from statistics import median

from components.models.allocator import keep_freed_memory
from components.models.source import locate
from tasks.train.budget import peak_memory
from tests.benchmarks.workloads import WORKLOADS

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def run_ours(pipe, folder, workload, repeats):
    from tests.benchmarks import limit
    from tests.benchmarks.ours import Ours

    ours, flops = Ours(folder, workload), []
    pipe.send("ready")
    for seed in range(repeats):
        pipe.recv()
        pipe.send(ours.update(seed))
        flops.append(limit.needed_flops(ours.policy, ours.episodes))
    pipe.recv()
    peak = peak_memory()["host"]
    pipe.send({"peak": peak, "flops": median(flops), "rates": limit.matmul_rates(ours.policy)})


def run_peer(pipe, folder, workload, repeats):
    from tests.benchmarks import peer

    keep_freed_memory()  # Our policy does this too.
    with tempfile.TemporaryDirectory() as output:
        trainer = peer.build_trainer(folder, workload, repeats, output)

        def before():
            if trainer.state.global_step == 0:
                pipe.send("ready")
            pipe.recv()

        peer.train_in_turns(trainer, before, pipe.send)
    pipe.recv()
    pipe.send({"peak": peak_memory()["host"]})


def measure(folder, workload, repeats):
    """Each trainer has its own process, to measure its memory, and waits while the other works."""
    context, pipes = multiprocessing.get_context("spawn"), {}
    for name, target in {"ours": run_ours, "peer": run_peer}.items():
        pipes[name], theirs = context.Pipe()
        arguments = theirs, folder, workload, repeats
        context.Process(target=target, args=arguments, daemon=True).start()
        theirs.close()
    for pipe in pipes.values():
        pipe.recv()

    def ask(name):
        pipes[name].send("go")
        return pipes[name].recv()

    seconds, lengths = {name: [] for name in pipes}, set()
    for _ in range(repeats):
        for name in pipes:
            began = time.perf_counter()
            lengths.add(ask(name))
            seconds[name].append(time.perf_counter() - began)
    if len(lengths) > 1:
        raise SystemExit(f"the trainers did different work: (tokens, trained tokens) {lengths}")
    ours, peer = ask("ours"), ask("peer")
    ours_s, peer_s = median(seconds["ours"]), median(seconds["peer"])
    return {
        "ours_s": ours_s,
        "peer_s": peer_s,
        "speedup": peer_s / ours_s,
        "share_of_limit": ours["flops"] / max(ours["rates"].values()) / ours_s,
        "peak_mb": ours["peak"] / 1e6,
        "peer_peak_mb": peer["peak"] / 1e6,
        "share_of_torch_limit": ours["flops"] / ours["rates"]["torch"] / ours_s,
        "needed_gflop": ours["flops"] / 1e9,
        "gflop_per_s": {name: rate / 1e9 for name, rate in ours["rates"].items()},
        "all_seconds": seconds,
        **dict(zip(("tokens", "trained_tokens"), lengths.pop(), strict=True)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer-batch", type=int, help="episodes in one of TRL's forward passes")
    parser.add_argument("--output", type=Path, default=Path("outputs/bench.json"))
    given = parser.parse_args()
    os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
    folder, results = locate(MODEL, None)[0], {}
    for name in given.only:
        workload = WORKLOADS[name]
        workload = replace(workload, peer_batch=given.peer_batch or workload.peer_batch)
        r = results[name] = measure(folder, workload, given.repeats)
        print(
            f"{name}: {r['ours_s']:.1f} s against {r['peer_s']:.1f} s, {r['speedup']:.1f}x; "
            f"{r['share_of_limit']:.0%} of the limit; "
            f"{r['peak_mb']:.0f} MB against {r['peer_peak_mb']:.0f} MB",
            flush=True,
        )
    versions = {name: version(name) for name in ("torch", "transformers", "trl")}
    report = {"format_version": 1, "model": MODEL, "versions": versions, "workloads": results}
    given.output.parent.mkdir(parents=True, exist_ok=True)
    given.output.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
