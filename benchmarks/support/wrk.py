"""HTTP load generation with wrk."""

import json
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

CLIENT_KEY = "benchmark-client"
ID_PLACEHOLDER = "NEW-ID"  # replaced in each request body by a unique id

_LUA_SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Authorization"] = "Bearer %s"
local bodies, request_count, run_id, unique_header = {}, 0, nil, nil
function init(arguments)
  for line in io.lines(arguments[1]) do bodies[#bodies + 1] = line end
  run_id, unique_header = arguments[2], arguments[3]
end
function request()
  request_count = request_count + 1
  local body = bodies[request_count %% #bodies + 1]
  local id_start, id_end = body:find("%s", 1, true)
  if id_start then
    body = body:sub(1, id_start - 1) .. run_id .. "-" .. request_count .. body:sub(id_end + 1)
  end
  if unique_header then wrk.headers[unique_header] = run_id .. "-" .. request_count end
  return wrk.format(nil, nil, nil, body)
end
function done(summary, latency)
  local errors = summary.errors
  print(string.format("[%%f, %%f, %%f, %%d]", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
"""
_run_ids = count()


@dataclass
class LoadResult:
    requests_per_second: float = 0
    median_ms: float = 0
    p99_ms: float = 0


@contextmanager
def generate_load(
    url, bodies, *, connection_count, seconds, cpu=None, interrupt_on_exit=True, unique_header=None
):
    """POST `bodies` in rotation, and yield a `LoadResult` that is populated after the block.

    The load lasts `seconds`, or until the end of the block if that is sooner and
    `interrupt_on_exit` is set. Any failed request ends the benchmark. The header named
    `unique_header` has a new value in each request.
    """
    result = LoadResult()
    with TemporaryDirectory() as directory:
        Path(directory, "script.lua").write_text(_LUA_SCRIPT % (CLIENT_KEY, ID_PLACEHOLDER))
        Path(directory, "bodies").write_bytes(b"\n".join(bodies))
        command = ["wrk", "-t1", f"-c{connection_count}", f"-d{seconds}s", "--timeout", "30s"]
        command += ["-s", "script.lua", url, "--", "bodies", str(next(_run_ids))]
        command += [unique_header] if unique_header else []
        with subprocess.Popen(
            pin_to_cpu(command, cpu), cwd=directory, stdout=subprocess.PIPE
        ) as process:
            try:
                yield result
            finally:
                if interrupt_on_exit:
                    process.send_signal(signal.SIGINT)
            summary = process.communicate()[0].splitlines()[-1]
    result.requests_per_second, result.median_ms, result.p99_ms, error_count = json.loads(summary)
    if error_count:
        raise SystemExit(f"{error_count} requests to {url} failed")


def run_load_test(url, bodies, **options):
    """Run `generate_load` for its full duration and return the `LoadResult`."""
    with generate_load(url, bodies, interrupt_on_exit=False, **options) as result:
        pass
    return result


def pin_to_cpu(command, cpu):
    """Return `command` restricted to the CPU with index `cpu`; unchanged if `cpu` is None."""
    return command if cpu is None else ["taskset", "--cpu-list", str(cpu), *command]
