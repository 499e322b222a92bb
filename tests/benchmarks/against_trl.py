"""`make bench` times whole updates, ours and TRL's in turn. See docs/results.md."""

import argparse
import json
import os
import platform
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median

import torch

from components.models.source import locate
from tests.benchmarks.trainers import Trainer, run_ours, run_peer
from tests.benchmarks.workloads import MODEL, WORKLOADS, PeerSettings

ABLATIONS = ("sharing", "kernels")


def best_peer(folder, workload):
    """Times TRL's sampling with continuous batching on and off, and its training at each pass size.

    Neither setting affects the other part. Passes are alike, so a few of them stand for all.
    """
    tried = []

    def seconds(part, work, warm_ups, settings):
        with Trainer(run_peer, folder, work, settings, warm_ups + 1, part) as peer:
            for _ in range(warm_ups):
                peer.update()
            peer.time()
        tried.append({"part": part, **asdict(settings), "seconds": peer.seconds[-1]})
        print(f"  TRL's {part} with {settings}: {peer.seconds[-1]:.1f} s", flush=True)
        return peer.seconds[-1]

    sizes = [PeerSettings(size) for size in workload.peer_batches]
    best = min(sizes, key=partial(seconds, "training", workload.one_pass(), 1))
    if not workload.is_sft:
        samplers = best, replace(best, continuous=True)
        best = min(samplers, key=partial(seconds, "sampling", workload, 0))
    return best, tried


def measure(folder, workload, settings, repeats):
    with ExitStack() as stack:
        ours = stack.enter_context(Trainer(run_ours, folder, workload, None, repeats))
        peer = stack.enter_context(Trainer(run_peer, folder, workload, settings, repeats))
        lengths = {trainer.update() for _ in range(repeats) for trainer in (ours, peer)}
        facts, peer_facts = ours.facts(), peer.facts()
    if len(lengths) > 1:
        raise SystemExit(f"the trainers did different work: (tokens, trained tokens) {lengths}")
    ours_s, peer_s, rates = median(ours.seconds), median(peer.seconds), facts["rates"]
    return {
        "ours_s": ours_s,
        "peer_s": peer_s,
        "speedup": peer_s / ours_s,
        "share_of_limit": facts["flops"] / max(rates.values()) / ours_s,
        "peak_mb": facts["peak"] / 1e6,
        "peer_peak_mb": peer_facts["peak"] / 1e6,
        "share_of_torch_limit": facts["flops"] / rates["torch"] / ours_s,
        "needed_gflop": facts["flops"] / 1e9,
        "gflop_per_s": {name: rate / 1e9 for name, rate in rates.items()},
        "all_seconds": {"ours": ours.seconds, "peer": peer.seconds},
        "peer_settings": asdict(settings),
        **dict(zip(("tokens", "trained_tokens"), lengths.pop(), strict=True)),
    }


def seconds_without(part, folder, workload):
    with Trainer(run_ours, folder, workload, part, 1) as ours:
        ours.time()
        return ours.seconds[0]


def processor():
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer-batch", type=int, help="TRL's pass size, in place of a search")
    parser.add_argument("--continuous", action="store_true", help="goes with --peer-batch")
    parser.add_argument("--without", nargs="*", choices=ABLATIONS, default=ABLATIONS)
    parser.add_argument("--output", type=Path, default=Path("outputs/bench.json"))
    given = parser.parse_args()
    os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
    versions = {name: version(name) for name in ("torch", "transformers", "trl")}
    report = {"format_version": 1, "model": MODEL, "versions": versions, "workloads": {}}
    report["processor"] = processor()
    given.output.parent.mkdir(parents=True, exist_ok=True)
    for name in given.only:
        workload = WORKLOADS[name]
        folder = locate(workload.model, None)[0]
        settings, tried = PeerSettings(given.peer_batch, given.continuous), []
        if not given.peer_batch:
            settings, tried = best_peer(folder, workload)
        r = measure(folder, workload, settings, given.repeats)
        first = r["all_seconds"]["ours"][0]  # An ablation is a process's first update too.
        gains = {part: seconds_without(part, folder, workload) / first for part in given.without}
        report["workloads"][name] = r | {"model": workload.model, "tried": tried, "gains": gains}
        given.output.write_text(json.dumps(report, indent=2) + "\n")
        print(
            f"{name}: {r['ours_s']:.1f} s against {r['peer_s']:.1f} s, {r['speedup']:.1f}x; "
            f"{r['share_of_limit']:.0%} of the limit; "
            f"{r['peak_mb']:.0f} MB against {r['peer_peak_mb']:.0f} MB",
            *(f"{gain:.1f}x as long without {part}" for part, gain in gains.items()),
            sep="; ",
            flush=True,
        )


if __name__ == "__main__":
    main()
