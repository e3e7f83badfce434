"""Prints scipy's paired t of aop against server, from a runs.csv."""

import json
import sys

import pandas
from scipy import stats

runs = pandas.read_csv(sys.argv[1])
found = []
for (peers, refresh), b in runs[runs.scheme == "aop"].groupby(["peers", "schemes.aop.refresh"]):
    a = runs[(runs.scheme == "server") & (runs.peers == peers)]
    for column in ["mean_ms", "p99_ms", "missed_pct", "server_datagrams_per_s"]:
        test = stats.ttest_rel(b[column].to_numpy(), a[column].to_numpy())
        low, high = test.confidence_interval()
        found.append(
            {
                "peers": float(peers),
                "refresh": refresh,
                "column": column,
                "mean": (low + high) / 2,
                "half_width": (high - low) / 2,
                "half_width_pct": (high - low) / 2 / a[column].mean() * 100,
                "p": test.pvalue,
            }
        )
print(json.dumps(found))
