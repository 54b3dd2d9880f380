"""The studio's redraw, over HTTP, against a server that finds the regions again for each drawing.

The peer is the same studio, sent an unseen copy of the photograph before each caption. After
`make collages`: python benchmarks/studio.py demo-output/run demo-output/unseen.jpg
"""

import argparse
import http.client
import json
import math
import re
import statistics
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import psutil
from measuring import seconds, verdict

TARGET_MS = 300
POINTS_A_SECOND = 120


def drawing(number: int, length: float) -> list[list[dict[str, float]]]:
    """Four loops, in other places for each `number`."""
    count = round(length / 4 * POINTS_A_SECOND)

    def point(loop: int, step: int) -> dict[str, float]:
        row, column = divmod((number + loop) % 6, 3)
        angle = math.tau * step / count
        x, y = (column + 0.5 + 0.3 * math.cos(angle)) / 3, (row + 0.5 + 0.3 * math.sin(angle)) / 2
        return {"x": round(x, 4), "y": round(y, 4), "t": (loop * count + step) / POINTS_A_SECOND}

    return [[point(loop, step) for step in range(count)] for loop in range(4)]


def measure(port: int, server: psutil.Process, args: argparse.Namespace) -> bool:
    connection, lengths = http.client.HTTPConnection("127.0.0.1", port), []

    def ask(route: str, body: bytes | None = None) -> dict:
        connection.request("GET" if body is None else "POST", f"/api/{route}", body)
        reply = json.load(connection.getresponse())
        return sys.exit(reply["error"]) if "error" in reply else reply

    def upload(number: int) -> str:
        """Bytes after an image's end make it another file, and the same picture."""
        return ask("picture", args.photograph.read_bytes() + bytes(number))["picture"]

    def caption(picture: str, number: int) -> None:
        request = {"picture": picture, "traces": drawing(number, args.seconds)}
        lengths.append(len(ask("caption", json.dumps(request).encode())["words"]))

    picture = upload(0) if args.photograph else f"store:{ask('images')['images'][0]['id']}"
    first = seconds(lambda: ask(f"regions?{urlencode({'picture': picture})}"))
    before = sum(server.cpu_times()[:2])
    ours = [1000 * seconds(lambda n=n: caption(picture, n)) for n in range(args.redraws)]
    cpu = 1000 * (sum(server.cpu_times()[:2]) - before) / len(ours)
    median, slowest = statistics.median(ours), max(ours)
    print(f"the first picture's regions: {first:.1f} s")
    print(f"{args.seconds:g} s of trace gave {statistics.mean(lengths):.0f} tokens on average")
    print(f"the server's CPU time for a redraw: {cpu:.0f} ms")
    if args.photograph:
        peer = statistics.median(
            1000 * seconds(lambda n=n: caption(upload(n), n)) for n in range(1, 6)
        )
        print(f"with the regions found again: median {peer:.0f} ms, {peer / median:.1f} × ours")
    figure = f"median {median:.0f} ms, slowest of {len(ours)} {slowest:.0f} ms"
    return verdict("redraw", figure, f"under {TARGET_MS} ms", slowest < TARGET_MS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("photograph", type=Path, nargs="?", help="else the store's first image")
    parser.add_argument("--store", type=Path, help="if not the run's")
    parser.add_argument("--seconds", type=float, default=10, help="the length of each trace")
    parser.add_argument("--redraws", type=int, default=30)
    args = parser.parse_args()
    command = [sys.executable, "-m", "tracecap.cli", "studio", "--run", args.run, "--port", "0"]
    command += ["--store", args.store] if args.store else []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as studio:
        try:
            address = re.search(r":(\d+)/", studio.stdout.readline())
            sys.exit(not (address and measure(int(address[1]), psutil.Process(studio.pid), args)))
        finally:
            studio.terminate()


if __name__ == "__main__":
    main()
