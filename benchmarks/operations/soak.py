"""Memory over time: the default method, a local and a remote sensor, a reader, and a subscriber that never reads.

python benchmarks/operations/soak.py [MINUTES [FPS]]
"""

from trial import simulated_frames, trial  # isort: skip

import sys
import time
from contextlib import closing

import psutil
from hosts import free_port, key_for
from rig import wait_for

from depthgate_daemon.wire.messages import Subscribe
from depthgate_daemon.wire.sockets import Link
from depthgate_daemon.wire.tcp import remote

SAMPLES = 10


def main(minutes: float = 30, fps: float = 2) -> None:
    with trial("default") as rig:
        port = free_port(3)
        rig.configure(f'network = {{listen = "127.0.0.1", port = {port}, keys = "keys"}}')
        live = "--replay", simulated_frames(rig), "--fps", fps, "--loop"
        address, sensor_key, key = f"127.0.0.1:{port}", key_for(rig, "sensors", "far"), key_for(rig, "results", "deaf")
        daemon = rig.start("run", *live)
        others = {
            "remote sensor": rig.start("sensor", *live, "--connect", address, "--key", sensor_key),
            "reader": rig.start("watch", "--json"),
        }
        with closing(Link(remote(address, key, "results"))) as deaf:
            deaf.send(Subscribe())
            wait_for(lambda: daemon.metric("results_total", sensor="far"))
            processes = {name: psutil.Process(each.process.pid) for name, each in ({"daemon": daemon} | others).items()}
            processes |= {role: daemon.children(role)[0] for role in ("worker", "sensor")}
            print(f"minute  frames  cores  files   resident MB of {', '.join(processes)}")
            step_s, spent_s = 60 * minutes / SAMPLES, _cpu_s(processes)
            for sample in range(1, SAMPLES + 1):
                time.sleep(step_s)
                before_s, spent_s = spent_s, _cpu_s(processes)
                memory = " ".join(f"{process.memory_info().rss / 1e6:7.1f}" for process in processes.values())
                print(
                    f"{sample * step_s / 60:6.1f} {daemon.metric('results_total'):7.0f} "
                    f"{(spent_s - before_s) / step_s:6.2f} {processes['daemon'].num_fds():6}  {memory}",
                    flush=True,
                )
        print(f"{len(others['reader'].records)} records read, {daemon.metric('restarts_total'):.0f} restarts")


def _cpu_s(processes: dict[str, psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes.values())


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
