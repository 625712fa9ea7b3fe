"""What recording the host adds to a traced step: python host_side.py PAIRS COMMAND...

The command is a planted program, whose own timer is read. `--budget 0` leaves out the pauses.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile


def step_ms(command, host):
    with tempfile.TemporaryDirectory() as folder:
        run = [sys.executable, "-m", "warplens", "run", "--budget", "0", "-o", f"{folder}/out"]
        variables = os.environ | {"WARPLENS_HOST": host}
        done = subprocess.run([*run, *command], env=variables, capture_output=True, check=True)
    return float(re.search(rb"step took (\S+) ms", done.stdout)[1])


if __name__ == "__main__":
    pairs = [[step_ms(sys.argv[2:], host) for host in "01"] for _ in range(int(sys.argv[1]))]
    # Whatever else runs on a host only ever slows a step.
    without, with_it = map(min, zip(*pairs, strict=True))
    usual = statistics.median(b / a for a, b in pairs)
    print(f"ms without and with: {pairs}")
    print(
        f"The fastest differ by {with_it / without - 1:+.1%}, the median pair by {usual - 1:+.1%}"
    )
