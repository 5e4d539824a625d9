"""The measurements. Each runs the transports in turn, round after round, so that all meet the same noise."""
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import chart
import profiles
from launch import TOP, Failure, JobFailure, Launcher, need
from tables import Slices, Table

SWEEP_SIZES = [4 << 2 * step for step in range(11)]
ALLTOALL_RANKS = 8
COUNTED_CALLS = 200  # as in instructions.c
HPCC_ORDER = 1500
HPCC_ROWS = {"HPL_time": ("HPL", "s"), "PTRANS_GBs": ("PTRANS", "GB/s"), "MPIFFT_Gflops": ("FFT", "Gflop"),
             "MPIRandomAccess_time": ("RandomAccess", "s"), "RandomlyOrderedRingLatency_usec": ("ring_latency", "us"),
             "RandomlyOrderedRingBandwidth_GBytes": ("ring_bandwidth", "GB/s"),
             "AvgPingPongLatency_usec": ("pingpong_latency", "us"),
             "AvgPingPongBandwidth_GBytes": ("pingpong_bandwidth", "GB/s")}
NETPIPE_RUNS = ((1, 32768, 2000), (65536, 4194304, 40))  # least and most bytes, and repeats
NETPIPE_SIZES = (8, 256, 1024, 4096, 32768, 262144, 4194304)


@dataclass
class Plan:
    launcher: Launcher
    transports: dict[str, str]
    rounds: int
    seconds: float
    rows: list[str]
    title: str | None  # of the only table, where the distance between cores means nothing

    def turns(self) -> Iterator[tuple[str, str]]:
        for _ in range(self.rounds):
            yield from self.transports.items()

    def gather(self, slices: Slices, program: str, arguments: list[str], ranks: int = 2) -> Slices:
        """A rival that fails keeps the rows that it finished."""
        command = [self.launcher.build(program), str(self.seconds), *arguments]
        for name, flags in self.turns():
            try:
                slices.read(name, self.launcher.run(flags, command, ranks))
            except JobFailure as failure:
                if name == next(iter(self.transports)):
                    raise
                print(failure, file=sys.stderr)
                slices.read(name, failure.output)
        return slices


def compare(plan: Plan) -> list[str]:
    return plan.gather(Slices(plan.title), "yardstick", plan.rows).render(list(plan.transports))


def alltoall(plan: Plan) -> list[str]:
    slices = plan.gather(Slices(f"{ALLTOALL_RANKS} ranks"), "alltoall", [], ALLTOALL_RANKS)
    return slices.render(list(plan.transports))


def curves(table: Table, kind: str, names: list[str]) -> chart.Curves:
    rows = {int(row[0].partition(":")[2]): table.medians(row) for row in table.figures if row[0].startswith(kind)}
    return {name: [(size, medians[name]) for size, medians in rows.items() if name in medians] for name in names}


def sweep(plan: Plan) -> list[str]:
    names = list(plan.transports)
    rows = [f"{kind}:{size}" for kind in ("latency", "stream") for size in SWEEP_SIZES]
    slices = plan.gather(Slices(plan.title), "yardstick", rows)
    title, table = max(slices.tables.items(), key=lambda item: len(item[1].lines))
    panels = {"Latency with the data written and read, in microseconds": curves(table, "latency", names),
              "Bandwidth of a stream, in MB/s": curves(table, "stream", names)}
    if not all(any(panel.values()) for panel in panels.values()):
        raise Failure("too few slices were steady to draw a chart: give more --rounds")
    picture = plan.launcher.out / "performance.svg"
    caption = title if plan.title else f"Two ranks on one host, {title} cores"
    picture.write_text(chart.draw(f"{caption}; medians of {plan.rounds} rounds", panels))
    return [*slices.render(names), f"chart: {picture}"]


def netpipe(plan: Plan) -> list[str]:
    need("NPopenmpi", "netpipe-openmpi")
    table, results = Table(), plan.launcher.out / "np.out"
    for name, flags in plan.turns():
        for least, most, repeats in NETPIPE_RUNS:
            plan.launcher.run(flags, ["NPopenmpi", "-p", "0", "-l", str(least), "-u", str(most), "-n", str(repeats),
                                      "-o", str(results)])
            for size, mebibits, _ in map(str.split, results.read_text().splitlines()):
                if int(size) in NETPIPE_SIZES:  # its own column of seconds has too few digits
                    table.add((f"netpipe_{size}", "us"), name, int(size) * 8 / (float(mebibits) * 2**20) * 1e6)
    return table.render("NetPIPE", list(plan.transports))


def hpcc(plan: Plan) -> list[str]:
    need("hpcc", "hpcc")
    table, results = Table(), plan.launcher.out / "hpccoutf.txt"
    template = (TOP / "test/mpi/hpccinf.txt").read_text()
    (plan.launcher.out / "hpccinf.txt").write_text(re.sub("^ORDER", str(HPCC_ORDER), template, flags=re.MULTILINE))
    for name, flags in plan.turns():
        results.unlink(missing_ok=True)
        plan.launcher.run(flags, ["env", "OPENBLAS_NUM_THREADS=1", "hpcc"])
        summary = dict(re.findall(r"^(\w+)=(\S+)$", results.read_text(), re.MULTILINE))
        if summary.get("Success") != "1":
            raise Failure(f"hpcc reports no success over {name}: see {results}")
        for key, row in HPCC_ROWS.items():
            table.add(row, name, float(summary[key]))
    return table.render("hpcc", list(plan.transports))


def instructions(plan: Plan) -> list[str]:
    need("valgrind", "valgrind")
    program, profile = plan.launcher.build("instructions"), plan.launcher.out / "callgrind"
    only_rank_0 = 'if [ "$OMPI_COMM_WORLD_RANK" = 0 ]; then exec "$@" "$0"; else exec "$0"; fi'
    lines = [f"{'instructions':22}{'total':>9}" + "".join(f"{part:>9}" for part in profiles.PARTS)]
    for name, flags in plan.transports.items():
        plan.launcher.run(flags, ["sh", "-c", only_rank_0, program, *profiles.CALLGRIND,
                                  f"--callgrind-out-file={profile}"])
        for dump, call in enumerate(("send", "receive", "idle"), 1):
            costs = profiles.split(profile.with_suffix(f".{dump}")).values()
            lines.append(f"{name:14}{call:8}" + "".join(f"{cost / COUNTED_CALLS:9.0f}" for cost in (sum(costs), *costs)))
    return lines
