"""Reads an interval log with PyPI's hdrhistogram, and prints what it finds under the names of runs.csv."""

import json
import math
import sys
from collections import defaultdict

from hdrh.histogram import HdrHistogram
from hdrh.log import HistogramLogReader

HOUR_NS = 3600 * 10**9
PERCENTILES = {"p50_ms": 50, "p90_ms": 90, "p99_ms": 99, "p999_ms": 99.9, "max_ms": 100}


def empty() -> HdrHistogram:
    return HdrHistogram(1000, HOUR_NS, 3)


def columns(path: str) -> dict[str, float]:
    by_tag: dict[str, HdrHistogram] = defaultdict(empty)
    reader = HistogramLogReader(path, empty())
    while interval := reader.get_next_interval_histogram():
        by_tag[interval.get_tag() or "all"].add(interval)
    count = {tag: by_tag[tag].get_total_count() for tag in ("all", "direct", "via-server", "measuring-node")}
    found: dict[str, float] = {
        "delivered": count["all"],
        "via_server_pct": 100 * count["via-server"] / (count["direct"] + count["via-server"]),
        "measuring_samples": count["measuring-node"],
    }
    for name, percent in PERCENTILES.items():
        # This library rounds a percentile's rank to the nearest sample, where peerbench rounds it up.
        rank = math.ceil(percent / 100 * count["all"])
        found[name] = by_tag["all"].get_value_at_percentile(100 * rank / count["all"]) / 1e6
    return found


if __name__ == "__main__":
    print(json.dumps([columns(path) for path in sys.argv[1:]]))
