"""How soon `pipeline serve` answers a 12-megapixel photo, and how it holds up under many clients.

    python -m benchmarks.serve PHOTOS [--clients 20] [--seconds 60] -- OPTIONS OF SERVE

Photos from the folder are enlarged to 4000 x 3000, and given the grain of a phone's sensor, which is what makes such a
file large and slow to decode. Times are the client's, from the first byte sent to the last received, on loopback.
"""

import argparse
import io
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import requests
from PIL import Image, ImageOps

from pipeline.images import open_image

SIZE = (4000, 3000)
GRAIN = 4  # standard deviation, in grey levels


def phone_photos(folder, count):
    grain = np.random.default_rng(0).normal(0, GRAIN, (*SIZE[::-1], 1)).astype(np.int16)
    for file in random.Random(0).sample(sorted(folder.rglob("*.jpg")), count):
        large = np.asarray(ImageOps.fit(open_image(file), SIZE))
        Image.fromarray((large + grain).clip(0, 255).astype(np.uint8)).save(jpeg := io.BytesIO(), "JPEG", quality=93)
        yield jpeg.getvalue()


@contextmanager
def server(options):
    line = [sys.executable, "-m", "pipeline", "serve", "--port", "0", *options]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            for said in process.stderr:
                if link := re.search(r"^Serving .* at (\S+)/", said):
                    threading.Thread(target=lambda: sys.stderr.writelines(process.stderr), daemon=True).start()
                    yield link[1], psutil.Process(process.pid)
                    return
                sys.stderr.write(said)
            sys.exit("The server did not start.")
        finally:
            process.terminate()
            process.wait()


def ask(client, link, photo):
    """The seconds that it took, and the outcome."""
    started = time.perf_counter()
    try:
        reply = client.post(f"{link}/api/predict", files={"photo": photo}, timeout=120)
        outcome = reply.json()["status"] if reply.ok else f"error {reply.status_code}"
    except requests.RequestException as error:
        outcome = f"error {type(error).__name__}"
    return time.perf_counter() - started, outcome


def describe(answers):
    median, slow, slowest = np.quantile([seconds for seconds, _ in answers], [0.5, 0.95, 1])
    outcomes = dict(Counter(outcome for _, outcome in answers))
    return f"median {median:.3f} s, 95th percentile {slow:.3f} s, slowest {slowest:.3f} s; {outcomes}"


def one_client(link, process, photos):
    client, before = requests.Session(), sum(process.cpu_times()[:2])
    answers = [ask(client, link, photo) for photo in photos]
    spent = (sum(process.cpu_times()[:2]) - before) / len(photos)
    print(f"One client, first request included: {describe(answers)}; {spent:.3f} s of the server's CPU each")


def many_clients(link, process, photos, clients, seconds):
    started = time.perf_counter()

    def visit(number):
        client, own, answers = requests.Session(), cycle(random.Random(number).sample(photos, len(photos))), []
        while time.perf_counter() < started + seconds:
            answers.append(ask(client, link, next(own)))
        return answers

    memory = []
    with ThreadPoolExecutor(clients) as pool:
        visits = pool.map(visit, range(clients))
        while time.perf_counter() < started + seconds:
            memory.append(process.memory_info().rss / 1e6)
            time.sleep(0.25)
        answers = [answer for own in visits for answer in own]
    rate = len(answers) / (time.perf_counter() - started)
    print(f"{clients} clients for {seconds} s: {rate:.1f} photos a second; {describe(answers)}")
    print(f"Errors: {sum(outcome.startswith('error') for _, outcome in answers)}")
    sixths = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(memory, 6))
    print(f"Resident MB, the median of each sixth of that time: {sixths}; at most {max(memory):.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=30, help="different photos")
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--seconds", type=int, default=60, help="0 times one client only")
    own = sys.argv[1 : sys.argv.index("--") if "--" in sys.argv else None]
    arguments, options = parser.parse_args(own), sys.argv[len(own) + 2 :]
    photos = list(phone_photos(arguments.photos, arguments.count))
    print(f"{len(photos)} photos of 12 megapixels, {np.mean(list(map(len, photos))) / 1e6:.1f} MB on average")
    with server(options) as (link, process):
        one_client(link, process, photos)
        if arguments.seconds:
            many_clients(link, process, photos, arguments.clients, arguments.seconds)


if __name__ == "__main__":
    main()
