"""Replicate 1 answers wrongly and crashes until a file named `mended` lies beside the work directory."""

import json
import sys
from pathlib import Path

params, output = json.loads(sys.argv[4]), Path(sys.argv[6])
broken = params["replicate"] == 1 and not any((place / "mended").exists() for place in output.parents)
rows = ({"item_id": f"q{n}", "outcome": {"correct": not broken}, "cost": {"tokens": 1}} for n in range(5))
(output / "items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
sys.exit(broken)
