"""Replays the trace on standard input through a write-back LRU cache. Arguments: its size in KiB, and sram.json."""

import json
import os
import sys

LINE, WAYS = 64, 16
DRAM_NS, DRAM_NJ = 30, 5.0  # for each line, with accesses overlapped
SAMPLING = 6  # the trace holds one of this many accesses
FRAME_RATE = 90
COMPUTE_MS, COMPUTE_W = 4.0, 2.72  # the cores and the NPU, which are the same in every candidate
STATE = "cache.state"

trace = sys.stdin.read().split("F\n")[:-1]
if os.path.exists(STATE):
    print(f"stale state: {STATE} is left from another run", file=sys.stderr)
    sys.exit(78)

with open(sys.argv[2]) as file:
    sram = json.load(file)
# Each set maps a line to whether it is dirty, the least recently used first.
sets = [{} for _ in range(int(sys.argv[1]) * 1024 // (LINE * WAYS))]


def replay(frame):
    accesses = misses = writebacks = 0
    for entry in frame.splitlines():
        line = int(entry[2:], 16) // LINE
        ways = sets[line % len(sets)]
        accesses += 1
        if line not in ways:
            misses += 1
            if len(ways) == WAYS:
                writebacks += ways.pop(next(iter(ways)))
        ways[line] = ways.pop(line, False) or entry[0] == "W"
    return accesses, misses, writebacks


# The first frame only warms the cache.
frames = [replay(frame) for frame in trace][1:]
accesses, misses, writebacks = (SAMPLING * sum(counts) / len(frames) for counts in zip(*frames))
with open(STATE, "w") as file:
    json.dump(sets, file)

memory_nj = accesses * sram["energy"] + (misses + writebacks) * DRAM_NJ
result = {
    "miss_rate": misses / accesses,
    "frame_time": COMPUTE_MS + (accesses * sram["access"] + misses * DRAM_NS) * 1e-6,
    "power": COMPUTE_W + sram["leakage"] + memory_nj * 1e-9 * FRAME_RATE,
}
print(json.dumps({name: round(value, 4) for name, value in result.items()}))
