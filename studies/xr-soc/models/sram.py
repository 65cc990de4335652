"""Area, access time, energy and leakage of the subsystem, for an L2 of the given size in KiB."""

import json
import math
import sys

mib = int(sys.argv[1]) / 1024

estimate = {
    # mm2: the 16 x 16 NPU array and the cache's controller, and then the bit cells.
    "area": 0.68 + 0.25 * mib,
    # ns: decoding and sensing, and then wires, which grow with the side of the array.
    "access": 0.4 + 1.18 * math.sqrt(mib),
    # nJ for each line read or written.
    "energy": 0.05 + 0.09 * math.sqrt(mib),
    # W
    "leakage": 0.045 * mib,
}
print(json.dumps({name: round(value, 3) for name, value in estimate.items()}))
