#!/usr/bin/env python3
"""An external coalescer: join while the result has fewer neighbours than colours.

ralab coalesce in.mir -o out.mir --coalescer external:program=experiments/degree_coalescer.py
"""

import json
import sys


def main() -> None:
    graph = json.load(sys.stdin)
    colours: list[int | None] = [node["colours"] for node in graph["nodes"]]
    neighbours: list[set[int]] = [set() for _ in colours]
    for a, b in graph["interferences"]:
        neighbours[a].add(b)
        neighbours[b].add(a)
    leaders = list(range(len(colours)))

    def find(node: int) -> int:
        while leaders[node] != node:
            node = leaders[node]
        return node

    joins = []
    for index, affinity in enumerate(graph["affinities"]):
        a, b = map(find, affinity["ends"])
        merged = {find(node) for node in neighbours[a] | neighbours[b]}
        limit = colours[a]
        if a not in merged and (limit is None or len(merged) < limit):
            leaders[b], neighbours[a] = a, merged
            joins.append(index)
    json.dump({"joins": joins}, sys.stdout)


if __name__ == "__main__":
    main()
