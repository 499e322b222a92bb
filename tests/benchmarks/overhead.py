"""Shows where a run's training time went: python -m tests.benchmarks.overhead HOME NAME"""

import json
import sys
from collections import Counter
from pathlib import Path

if __name__ == "__main__":
    home, name = Path(sys.argv[1]), sys.argv[2]
    summary, totals = json.loads((home / "runs" / name / "summary.json").read_text()), Counter()
    records = (json.loads(path.read_text())["result"] for path in home.glob("cache/train-*"))
    segments = {a["digest"]: a["info"] for a in (json.loads(json.loads(r)) for r in records)}
    for stage in summary["stages"]:
        if stage["name"] == "train":
            info = segments[stage["digest"]]
            totals["seconds/loop"] += max(stage["seconds"], info["seconds"]) - info["load_seconds"]
            for step in info["metrics"]:
                totals.update({k: v for k, v in step.items() if k.startswith(("seconds", "tok"))})
    model = totals["seconds/sampler"] + totals["seconds/update"]
    totals["share outside the sampler and the learner"] = 1 - model / totals["seconds/loop"]
    print(json.dumps(totals, indent=2))
