"""Throw damaged payloads at each format. A crash, or a row that breaks the feed's contract, ends the run."""

import sys

from benchmarks.common import print_table
from tests.inputs.fuzzing import fuzz
from tests.inputs.gateways import TOPICS

if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
    results = ((form, *fuzz(form, count, seed=1)) for form in TOPICS)
    rows = ((form, f"{count:,}", f"{bad:,}", f"{slowest * 1000:.0f} ms") for form, bad, slowest in results)
    print_table(("Format", "Messages", "Rejected", "Slowest"), rows)
