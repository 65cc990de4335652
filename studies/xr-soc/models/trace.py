"""Prints a synthetic XR trace: `R ADDRESS` or `W ADDRESS` for each line accessed, and `F` at the end of a frame."""

import random

LINE = 64
FRAMES = 3
ACCESSES = 50_000  # in each frame

# Regions as (first line, lines).
WEIGHTS = (0, 24_576)  # 1.5 MiB, which the NPU reads in order
TEXTURES = (1 << 20, 16_384)  # 1 MiB, sampled at random
DISPLAY = (1 << 21, 1 << 20)  # written once, and never read

generator = random.Random(1)
weight = pixel = 0
lines = []
for _ in range(FRAMES):
    for _ in range(ACCESSES):
        draw = generator.random()
        if draw < 0.55:
            weight += 1
            kind, line = "R", WEIGHTS[0] + weight % WEIGHTS[1]
        elif draw < 0.9:
            kind, line = "R", TEXTURES[0] + int(generator.random() * TEXTURES[1])
        else:
            pixel += 1
            kind, line = "W", DISPLAY[0] + pixel % DISPLAY[1]
        lines.append(f"{kind} {line * LINE:x}")
    lines.append("F")
print("\n".join(lines))
