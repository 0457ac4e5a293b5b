"""Online scoring over HTTP on loopback: `ssxgb serve` at two parties, or XGBoost behind the same stack.

A client sends its next request, of one row, as soon as the last is answered.
"""

import asyncio
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from time import monotonic, perf_counter, sleep
from typing import Any
from urllib.request import ProxyHandler, build_opener

import numpy as np
import polars as pl
import uvloop

from bench import data, online_data
from bench.deployment import DEALER, as_party, write_job
from bench.processes import Steps, Task, free_addresses, serve
from bench.slow_link import slow_ports

CLIENTS = 32
_TIMED, _SLOWLY_TIMED = 3000, 100  # requests of one client
_START_SECONDS = 600


def _ours(task: Task, address: str) -> list[list[str]]:
    dealer, model = task["options"].get("dealer", True), Path(task["data"], online_data.MODEL)
    fronts, backs = np.reshape(free_addresses(4), (2, 2)).tolist()
    if task["link"]:
        slow_ports(fronts, backs, *task["link"])
    others = {
        name: {"address": front if task["link"] else back, "listen": back}
        for name, front, back in zip(["bob", "dealer"][: 1 + dealer], fronts, backs, strict=False)
    }
    limits = {"rows_per_day": 100_000_000, "jobs_per_day": 1}
    write_job({"alice": {}} | others, {"disclose": {"lookups": ["bob"]}, "limits": limits})
    own = {
        "alice": ["--model", model, "--http", address],
        "bob": ["--data", data.table(task, "test", "bob"), "--models", model.parent],
    }
    return [as_party(name, "serve", "--id", "id", *own[name]) for name in own] + [[*DEALER, "--forever"]] * dealer


def _await_health(address: str, processes: list[subprocess.Popen]) -> None:
    deadline, opener = monotonic() + _START_SECONDS, build_opener(ProxyHandler({}))
    while monotonic() < deadline and all(process.poll() is None for process in processes):
        try:
            return opener.open(f"http://{address}/healthz").close()
        except OSError:
            sleep(0.2)
    raise SystemExit("the service did not start")


async def _client(address: str, requests: Iterator[tuple[bytes, float]], times: list[float]) -> None:
    host, port = address.split(":")
    reader, writer = await asyncio.open_connection(host, int(port))
    for request, expected in requests:
        began = perf_counter()
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.partition(b"content-length:")[2].partition(b"\r")[0]))
        times.append(perf_counter() - began)
        if json.loads(body).get("predictions") != [expected]:
            raise SystemExit(f"{body!r} is not the score {expected} that the whole table was given")
    writer.close()


def _load(address: str, requests: Iterator[tuple[bytes, float]], count: int, clients: int) -> dict[str, Any]:
    times: list[float] = []

    async def together() -> None:
        some = islice(requests, count)
        await asyncio.gather(*(_client(address, some, times) for _ in range(clients)))

    began = perf_counter()
    uvloop.run(together())
    median, tail = np.percentile(times, [50, 99]).tolist()
    return {"seconds": median, "p99": tail, "per_second": count / (perf_counter() - began), "requests": count}


def _resident(processes: list[subprocess.Popen]) -> int:
    listed = subprocess.check_output(["ps", "-o", "rss=", "-p", ",".join(str(each.pid) for each in processes)])
    return 1024 * sum(map(int, listed.split()))


def _request(row: dict[str, Any]) -> bytes:
    body = json.dumps({"rows": [row]})
    head = "POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def measure(task: Task) -> Steps:
    (address,), clear = free_addresses(1), task["options"].get("clear", False)
    rows = pl.read_parquet(data.table(task, "test", "alice")).to_dicts()
    expected = np.load(Path(task["data"], online_data.EXPECTED))["xgboost" if clear else "ssxgb"].tolist()
    requests = cycle(zip(map(_request, rows), expected, strict=True))
    commands = (
        [[sys.executable, "-m", "bench.clear_service", task["data"], address]] if clear else _ours(task, address)
    )
    timed = min(_SLOWLY_TIMED if task["link"] else _TIMED, task["test_rows"])
    with ExitStack() as stack:
        processes = [stack.enter_context(subprocess.Popen(command)) for command in commands]
        for process in processes:
            stack.callback(process.terminate)
        _await_health(address, processes)
        _load(address, requests, timed // 10, 1)
        alone = _load(address, requests, timed, 1)
        _load(address, requests, 2 * timed, CLIENTS)
        before = _resident(processes)
        together = _load(address, requests, task["test_rows"], CLIENTS)
        return {"one client": alone, "many clients": together | {"memory": [before, _resident(processes)]}}


if __name__ == "__main__":
    serve(measure)
