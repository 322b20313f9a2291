"""A stand-in for a compiled code: reads the parameter file and writes the output table."""

import json
import sys
from pathlib import Path

request = json.loads(Path(sys.argv[1]).read_text())
theta = request["parameters"]
with Path(sys.argv[2]).open("w") as table:
    print("z k power variance", file=table)
    for z in request["redshifts"]:
        spectrum = {k: theta["amplitude"] * (k / 0.2) ** theta["slope"] / (1 + z) for k in request["k"]}
        for k, power in spectrum.items():
            print(z, k, power, sum(spectrum.values()), file=table)
