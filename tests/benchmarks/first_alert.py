"""Seconds from starting `wearline demo` to its first alerts: python -m tests.benchmarks.first_alert"""

import subprocess
import sys
import time

from tests.support.worker import WEARLINE

LIMIT = 30


def main():
    started, seen = time.monotonic(), {}
    with subprocess.Popen(
        [*WEARLINE, "demo", "--duration", str(LIMIT)], stdout=subprocess.PIPE, text=True
    ) as demo:
        for line in demo.stdout:
            for what in ("alert firing", "replace alert firing", "replace alert resolved"):
                if what in line and what not in seen:
                    seen[what] = time.monotonic() - started
                    print(f"first {what}: {seen[what]:.1f} s")
            if len(seen) == 3 and demo.poll() is None:
                demo.terminate()
                demo.communicate()
                break
    sys.exit(0 if seen.get("alert firing", LIMIT) < LIMIT else "The first alert came too late.")


if __name__ == "__main__":
    main()
