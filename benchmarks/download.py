"""Downloading a table of URLs: `pipeline ingest` beside img2dataset, whole process, from nginx on loopback.

    python -m benchmarks.download PHOTO_FOLDER PEER_PYTHON

PEER_PYTHON is the interpreter of an environment that has img2dataset. Both tools check every image. The photos served
are distinct JPEGs made from the folder's. A last table shows what bounds the pipeline when hosts answer late.
"""

import argparse
import io
import json
import os
import random
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from PIL import Image, ImageChops

from pipeline.images import open_image
from pipeline.threads import cores
from pipeline.web.session import PUBLIC_HOST_RATE
from tests.servers import Loopback, Request

SPECIES = ("Vanessa cardui", "Pieris rapae", "Aglais io", "Papilio machaon", "Lycaena phlaeas")
DISTINCT_PICTURES = 100
LATENCY = 0.1
NGINX = """daemon off; master_process off; pid nginx.pid; error_log error.log; events {{ worker_connections 1024; }}
http {{ access_log off; sendfile on; default_type image/jpeg;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  server {{ listen 127.0.0.1:{port}; root served; }} }}"""
PEER = """import sys, img2dataset
if __name__ == "__main__":
    img2dataset.download(sys.argv[1], output_folder=sys.argv[2], input_format="csv", resize_mode="no",
                         processes_count=int(sys.argv[3]), thread_count=16, number_sample_per_shard=int(sys.argv[4]))"""


def make_photos(source: Path, folder: Path, side: int, count: int) -> list[Path]:
    """An enlarged photo gets grain, since a smooth one is smaller and quicker to decode than a camera's."""
    originals = sorted(source.rglob("*.jpg"))
    pictures = []
    for path in random.Random(0).sample(originals, min(DISTINCT_PICTURES, len(originals), count)):
        image = open_image(path)
        scale = side / max(image.size)
        image = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BICUBIC)
        if scale > 1.5:
            image = ImageChops.add(image, Image.effect_noise(image.size, 6).convert("RGB"), offset=-128)
        pictures.append(io.BytesIO())
        image.save(pictures[-1], "JPEG", quality=90)
    folder.mkdir(parents=True)
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for number, path in enumerate(paths):  # a comment makes each file's bytes its own
        data = pictures[number % len(pictures)].getvalue()
        path.write_bytes(data[:2] + b"\xff\xfe\x00\x0a" + b"%08d" % number + data[2:])
    return paths


@contextmanager
def nginx(scratch: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (scratch / "nginx.conf").write_text(NGINX.format(port=port))
    with subprocess.Popen(["nginx", "-p", str(scratch), "-c", "nginx.conf", "-e", "error.log"]) as server:
        try:
            while not (scratch / "nginx.pid").exists():
                if server.poll() is not None:
                    sys.exit((scratch / "error.log").read_text())
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def timed(command: Sequence[object], environment: dict[str, str]) -> tuple[float, float, str]:
    """Wall seconds, CPU seconds, standard output."""
    if hasattr(os, "sync"):
        os.sync()
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(list(map(str, command)), env=os.environ | environment, capture_output=True, text=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(done.stderr)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def write_table(path: Path, urls: Sequence[str]) -> Path:
    path.write_text("url,species\n" + "".join(f"{url},{SPECIES[n % len(SPECIES)]}\n" for n, url in enumerate(urls)))
    return path


def run_pipeline(table: Path, output: Path, count: int, services: str = "") -> tuple[float, float]:
    output.mkdir()
    # With no service to ask, names come from the genus table, and nothing leaves this machine.
    (output / "pipeline.toml").write_text(f"[taxonomy]\nservices = []\n[services]\n{services}\n")
    command = [sys.executable, "-m", "pipeline", "ingest", table, "-w", output, "--allow-private-hosts", "--json"]
    wall, cpu, printed = timed(command, {"PIPELINE_OFFLINE": "0"})
    assert json.loads(printed)["stored"] == count, printed
    shutil.rmtree(output)
    return wall, cpu


def run_peer(python: str, table: Path, output: Path, count: int) -> tuple[float, float]:
    script = table.with_name("peer.py")
    script.write_text(PEER)
    command = [python, script, table, output, cores(), -(-count // cores())]  # one shard for each process
    wall, cpu, _ = timed(command, {"NO_ALBUMENTATIONS_UPDATE": "1", "no_proxy": "127.0.0.1"})
    assert len(list(output.rglob("*.jpg"))) == count
    shutil.rmtree(output)
    return wall, cpu


def with_latency(photos: Sequence[Path], scratch: Path, hosts: int) -> None:
    def late(request: Request) -> bytes:
        time.sleep(LATENCY)
        return (photos[0].parent / request.path[1:]).read_bytes()

    print(f"\n| {hosts} hosts, {LATENCY * 1000:.0f} ms late | Photos | Allowed/s | Reached/s | Whole process/s |")
    print("|---|---|---|---|---|")
    for rate in (PUBLIC_HOST_RATE, 4 * PUBLIC_HOST_RATE):
        with ExitStack() as stack:
            servers = [stack.enter_context(Loopback()) for _ in range(hosts)]
            for server in servers:
                server.routes["/*"] = late
            urls = [f"{servers[n % hosts].url}/{photo.name}" for n, photo in enumerate(photos[: rate * hosts * 15])]
            table = write_table(scratch / "late.csv", urls)
            wall, _ = run_pipeline(table, scratch / "out", len(urls), f"host_rate = {rate}")
        reached = sum((len(one.requests) - 1) / (one.requests[-1].at - one.requests[0].at) for one in servers)
        print(f"| host_rate = {rate} | {len(urls):,} | {rate * hosts} | {reached:.1f} | {len(urls) / wall:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("peer_python")
    parser.add_argument("--small", type=int, default=6000, help="photos at 500 px")
    parser.add_argument("--large", type=int, default=1200, help="photos at 2048 px; 0 leaves them out")
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    parser.add_argument("--hosts", type=int, default=4, help="of the latency table; 0 leaves it out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, nginx(scratch := Path(folder)) as url:
        print("| Photos | Mean kB | pipeline/s | img2dataset/s | Ratio | CPU seconds |\n|---|---|---|---|---|---|")
        for side, count in [(500, options.small), (2048, options.large)][: 2 if options.large else 1]:
            photos = make_photos(options.photos, scratch / "served" / str(side), side, count)
            table = write_table(scratch / "urls.csv", [f"{url}/{side}/{photo.name}" for photo in photos])
            runs = [
                run_pipeline(table, scratch / "out", count)
                + run_peer(options.peer_python, table, scratch / "out", count)
                for _ in range(options.repeats)
            ]
            ours, our_cpu, peer, peer_cpu = map(statistics.median, zip(*runs, strict=True))
            size = statistics.mean(photo.stat().st_size for photo in photos) / 1000
            rates = f"{count / ours:.0f} | {count / peer:.0f} | {peer / ours:.2f}x"
            print(f"| {count:,} at {side} px | {size:.0f} | {rates} | {our_cpu:.1f} and {peer_cpu:.1f} |", flush=True)
        if options.hosts:
            with_latency(sorted((scratch / "served" / "500").iterdir()), scratch, options.hosts)


if __name__ == "__main__":
    main()
