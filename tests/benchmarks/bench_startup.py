"""How long the light commands take, against importing torch."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

SLIP = Path(sys.executable).with_name("slip")


def seconds(*command):
    times = []
    for _ in range(7):
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


if __name__ == "__main__":
    torch = seconds(sys.executable, "-c", "import torch")
    for arguments in (["--help"], ["dict", "validate"], ["prompt", "preview", "Plane + Jet"]):
        own = seconds(SLIP, *arguments)
        print(f"slip {' '.join(arguments)} / import torch: {own:.2f} / {torch:.2f} s = {own / torch:.2f} (target 0.25)")
