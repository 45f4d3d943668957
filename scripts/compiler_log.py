"""What scripts that build with `ralab cc` share: reading the folder that RALAB_LOG names."""

import json
from collections import Counter
from pathlib import Path


class Tally:
    """How many functions ralab allocated and checked, and why not the others."""

    def __init__(self) -> None:
        self.functions = 0
        self.causes: Counter[str] = Counter()

    def read(self, folder: Path) -> None:
        for log in folder.glob("*.jsonl"):
            for line in map(json.loads, log.read_text().splitlines()):
                self.functions += 1
                if (line["by"], line["status"]) != ("ralab", "ok"):
                    cause = line["detail"].partition("\n")[0]
                    self.causes[f"{line['status']}, by {line['by']}: {cause}"] += 1

    def __str__(self) -> str:
        ours = self.functions - self.causes.total()
        causes = "".join(
            f"\n  {count} x {cause}" for cause, count in self.causes.most_common()
        )
        return (
            f"ralab allocated and checked {ours} of {self.functions} functions{causes}"
        )
