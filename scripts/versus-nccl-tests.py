#!/usr/bin/env python3
"""Runs ncclbench and nccl-tests side by side on one GPU, and prints how they compare.

Run it from the bundle that `make gpu-tests` builds, under MPS, with NCCL 2.30 or
later on LD_LIBRARY_PATH. FOLDER holds nccl-tests, already built with MPI=1.

    ./with-mps.sh ./versus-nccl-tests.py FOLDER [--only speed,spread] [--raw times.json]
"""
import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
MIB = 1 << 20
PROGRAMS = {
    "allreduce": "all_reduce", "allgather": "all_gather", "reducescatter": "reduce_scatter",
    **{name: name for name in "broadcast reduce sendrecv alltoall alltoallv gather scatter hypercube".split()},
}
ENVIRONMENT = {
    "NCCL_MULTI_RANK_GPU_ENABLE": "1", "NCCL_MAX_CTAS": "16", "NCCL_TESTS_DEVICE": "0",
    "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "OMPI_MCA_btl": "self,vader", "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
FLAGS = (
    "-n 20", "-c 0", "-c 5", "-w 10", "-m 4", "-N 2", "-G 2", "-z 1", "-z 2", "-z 3", "-u 1", "-y 1", "-x 1", "-I 1", "-R 1", "-R 2",
    "-d int8", "-d bfloat16", "-d double", "-o max", "-o avg", "-o mulsum",
)
raw = {}


class Launch:
    """One whole process: its seconds, and its microseconds by collective, size and placement."""

    def __init__(self, ranks, command, check=True, bind="none", settings=None, hosts=0):
        if hosts:
            command = [str(HERE / "hosts.sh"), str(hosts), *command]
            settings = {"SLOTS": str(ranks // hosts), "MBITS": "2000", "NCCL_MAX_CTAS": "8"}
        elif ranks > 1:
            command = ["mpirun", "--bind-to", bind, "-np", str(ranks), *command]
        environment = {name: value for name, value in (os.environ | ENVIRONMENT | (settings or {})).items() if value}
        started = time.perf_counter()
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        self.seconds, self.output, self.times = time.perf_counter() - started, done.stdout, {}
        if check and done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")


def ours(ranks, collectives, flags, **options):
    with tempfile.NamedTemporaryFile() as saved:
        share = [] if "--backend" in flags else ["--share-gpu"]
        launch = Launch(ranks, [str(HERE / "ncclbench"), "run", *collectives, *flags.split(), *share, "--save", saved.name], **options)
        launch.result = json.loads(Path(saved.name).read_text())
    for row in launch.result["results"]:
        if row["algbw_gb_s"] is not None:
            launch.times[row["collective"], row["bytes"], row["placement"]] = row["time_us"]
    launch.lines = sum(row["placement"] == "out-of-place" for row in launch.result["results"])
    return launch


def peer(ranks, collective, flags, **options):
    launch = Launch(ranks, [str(args.folder / f"{PROGRAMS[collective]}_perf"), *flags.split(), "-a", "3"], **options)
    rows = [line.split() for line in launch.output.splitlines() if re.match(r" +\d+ +\d+ .*\d\.\d", line)]
    for row in rows:
        if len(row) >= 12:
            width = 8 if "-I" in flags else 4  # columns of one placement
            launch.times[collective, int(row[0]), "out-of-place"] = float(row[-2 * width])
            launch.times[collective, int(row[0]), "in-place"] = float(row[-width])
    launch.lines = len(rows)
    return launch


def report(work, theirs, own, outcome, target):
    print(f"| {work} | {theirs} | {own} | {outcome} | {target} |", flush=True)


def report_seconds(work, theirs, own, target):
    report(work, f"{theirs:.2f} s", f"{own:.2f} s", f"{theirs / own:.1f}x faster", target)


def by_case(launches, name):
    cases = {}
    for launch in launches:
        for case, micros in launch.times.items():
            cases.setdefault(case, []).append(micros)
    raw[name] = {" ".join(map(str, case)): times for case, times in cases.items()}
    return cases


def median_seconds(launches):
    return statistics.median(launch.seconds for launch in launches)


def speed():
    for ranks, target in ((2, "3x"), (1, "2x")):
        flags = "-b 8 -e 8G -f 2"
        pairs = [(peer(ranks, "allreduce", flags), ours(ranks, ["allreduce"], flags)) for _ in range(3)]
        report_seconds(f"allreduce 8 B to 8 GiB, {ranks} rank(s)", *map(median_seconds, zip(*pairs)), target)
        report_fidelity(f"allreduce to 8 GiB, {ranks} rank(s), 3 launches", *zip(*pairs))
    flags = "-b 8 -e 128M -f 2"
    theirs = sum(peer(1, collective, flags).seconds for collective in PROGRAMS)
    report_seconds("eleven collectives to 128 MiB, 1 rank", theirs, median_seconds([ours(1, PROGRAMS, flags) for _ in range(3)]), "8x")


def types():
    flags = "-b 8 -e 128M -f 2 -d all -o all"
    theirs, own = peer(1, "allreduce", flags, check=False), ours(1, ["allreduce"], flags)
    shown = [f"{launch.lines} rows in {launch.seconds:.1f} s" for launch in (theirs, own)]
    report("`-d all -o all`, 1 rank", *shown, f"{theirs.seconds / theirs.lines / (own.seconds / own.lines):.1f}x faster a row", "3x")


def spread():
    flags = "-b 8 -e 128M -f 2"
    pairs = [(peer(2, "allreduce", flags), ours(2, ["allreduce"], flags)) for _ in range(args.launches)]
    sides = []
    for name, launches in zip(("spread of nccl-tests", "spread of ncclbench"), zip(*pairs)):
        cases = by_case(launches, name)
        sides.append([100 * statistics.stdev(times) / statistics.mean(times) for (_, size, _), times in cases.items() if size <= MIB])
    for name, pick in (("median", statistics.median), ("worst", max)):
        theirs, own = map(pick, sides)
        report(f"spread up to 1 MiB, 2 ranks, {name}", f"{theirs:.1f}%", f"{own:.1f}%", f"{own / theirs:.2f} of it", "0.5")
    report_fidelity("allreduce, launched alone", *zip(*pairs))


def differences(work, their_launches, own_launches, collective=None):
    theirs, own = by_case(their_launches, f"{work}: nccl-tests"), by_case(own_launches, f"{work}: ncclbench")
    changes = {
        case: 100 * (statistics.median(times) / statistics.median(theirs[case]) - 1)
        for case, times in own.items() if case in theirs and collective in (None, case[0])
    }
    small = [change for (_, size, _), change in changes.items() if size < 16 * MIB - 1024]
    large = [change for (_, size, _), change in changes.items() if size >= 16 * MIB - 1024]
    shown = [f"{min(band):+.1f}% to {max(band):+.1f}%, median {statistics.median(band):+.1f}%" for band in (small, large)]
    over = sum(change > 5 for change in small), sum(change < -5 for change in small)
    return f"below 16 MiB {shown[0]}, {over[0]} of {len(small)} over +5% and {over[1]} under -5%; from there {shown[1]}"


def report_fidelity(work, *launches):
    report(f"times of {work}", "", "", differences(work, *launches), "5%; 2%")


def fidelity():
    flags = "-b 8 -e 128M -f 2"
    theirs, own, again = {collective: [] for collective in PROGRAMS}, [], []
    for _ in range(args.launches):
        own.append(ours(2, PROGRAMS, flags))
        for collective in PROGRAMS:
            theirs[collective].append(peer(2, collective, flags))
        again.append(peer(2, "allreduce", flags))
    report_seconds("eleven collectives to 128 MiB, 2 ranks", sum(map(median_seconds, theirs.values())), median_seconds(own), "5x")
    for collective in PROGRAMS:
        report_fidelity(collective, theirs[collective], own, collective)
    report_fidelity("allreduce, nccl-tests against itself", theirs["allreduce"], again)


def across_hosts():
    """Holds the times against nccl-tests' on pretend hosts with links of 2 Gbit/s. It needs root and iproute2."""
    for layout in args.hosts.split(","):
        hosts, slots = map(int, layout.split("x"))
        ranks, work = hosts * slots, f"{hosts} hosts of {slots}"
        names = [name for name in args.collectives.split(",") if name != "hypercube" or ranks & (ranks - 1) == 0]
        own, theirs = [], {name: [] for name in names}
        for _ in range(args.host_launches):
            own.append(ours(ranks, names, args.host_sizes, hosts=hosts))
            for name in names:
                theirs[name].append(peer(ranks, name, args.host_sizes, hosts=hosts))
        report_seconds(f"{len(names)} collectives, {work}", sum(map(median_seconds, theirs.values())), median_seconds(own), "")
        own_times = by_case(own, f"{work}: ncclbench")
        raw[f"{work}: batches"] = [[row[key] for key in ("collective", "bytes", "iterations", "samples_us")] for row in own[0].result["results"]]
        for name in names:
            their_times = by_case(theirs[name], f"{name}, {work}: nccl-tests")
            changes = [
                f"{statistics.median(times) / statistics.median(their_times[case]) - 1:+.1%}"
                for case, times in own_times.items() if case[0] == name
            ]
            report(f"times of {name}, {work}", "", "", " ".join(changes), "3%")


def checks():
    """Shows whether the checks move the times, beside the noise between two launches without them."""
    flags = "-b 8 -e 1G -f 2"
    rounds = [[ours(2, ["allreduce"], f"{flags} {more}") for more in ("-c 0", "", "-c 0")] for _ in range(args.launches)]
    unchecked, checked, again = zip(*rounds)
    report("times with checks, against `-c 0`", "", "", differences("checks", unchecked, checked), "noise; 1%")
    report("times of `-c 0`, against itself", "", "", differences("no checks", unchecked, again), "")


def batches():
    """Shows how much of a gap comes from nccl-tests' one short batch: its fixed cost, and its place right after start-up."""
    flags = "-b 8 -e 32M -f 2"
    for ranks in (2, 1):
        pairs = [(peer(ranks, "allreduce", flags + " -n 500"), ours(ranks, ["allreduce"], flags)) for _ in range(args.launches)]
        report_fidelity(f"allreduce, {ranks} rank(s), against nccl-tests -n 500", *zip(*pairs))
    flags = "-b 8 -e 8G -f 2"  # of two cycles, the last is kept
    report_fidelity("allreduce, 1 rank, against nccl-tests' second cycle", [peer(1, "allreduce", flags + " -N 2")], [ours(1, ["allreduce"], flags)])


def each():
    """Times each collective, and each flag that changes the work, on sizes that the other parts do not use."""
    for collective, flag in [(name, "") for name in PROGRAMS] + [("allreduce", flag) for flag in FLAGS]:
        flags, work = f"-b 24 -e 768M -f 2 {flag}", f"{collective} {flag}".strip()
        theirs, own = peer(2, collective, flags), ours(2, [collective], flags)
        outcome = f"{theirs.seconds / own.seconds:.1f}x faster; {differences(work, [theirs], [own])}"
        report(f"`{work}`, 2 ranks, one launch each", f"{theirs.seconds:.2f} s", f"{own.seconds:.2f} s", outcome, "")


def memory():
    used = ours(1, ["allreduce"], "-b 8G -e 8G -M 1").result["memory"]
    theirs = re.search(r"Total +(.*)", peer(1, "allreduce", "-b 8G -e 8G -M 1 -n 1").output)[1]
    largest = ours(1, ["allreduce"], "-b 36G -e 36G").result
    report("GPU memory for 8 GiB", theirs, f"{sum(used.values()) / 2**30:.1f} GiB", f"36 GiB: {largest['status']}", "17 GiB")


def kernels():
    output = Launch(1, [str(HERE / "kernels.test"), "-test.run=^$", "-test.bench=Memory", "-test.benchtime=100x"]).output
    rates = {name: float(rate) / 1e3 for name, rate in re.findall(r"Memory/([a-z]+).*\s([\d.]+) MB/s", output)}
    for kernel in ("fill", "check"):
        report(f"{kernel} kernel", f"copy: {rates['copy']:.0f} GB/s", f"{rates[kernel]:.0f} GB/s", f"{rates[kernel] / rates['copy']:.0%}", "80%")


def mpi():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mpicc", "-O2", "-o", f"{folder}/loop", HERE / "mpi-loop.c"], check=True)
        for size in (8, MIB, 16 * MIB):
            flags = f"--backend mpi -b {size} -e {size} --max-time 100ms"
            pairs = [
                (float(Launch(2, [f"{folder}/loop", str(size)], bind="core").output.split()[1]),
                 ours(2, ["allreduce"], flags, bind="core").times["allreduce", size, "out-of-place"])
                for _ in range(5)
            ]
            theirs, own = map(statistics.median, zip(*pairs))
            outcome, target = (f"{own - theirs:+.2f} µs", "0.2 µs") if size == 8 else (f"{own / theirs - 1:+.1%}", "3%")
            report(f"mpi backend, {size} B", f"C loop: {theirs:.2f} µs", f"{own:.2f} µs", outcome, target)


def tuning(sizes):
    command = [str(HERE / "ncclbench"), "tune", "allreduce", *sizes.split(), "--share-gpu", "--format", "json"]
    launch = Launch(2, command, settings={"NCCL_MAX_CTAS": ""})
    raw[f"tune {sizes}"] = json.loads(launch.output)["collectives"][0]
    return launch, raw[f"tune {sizes}"]


def tune():
    own, outcome = tuning("-b 8 -e 1G")
    theirs = 0
    for tried in [{}, *outcome["tried"]]:
        settings = {}
        if "algorithm" in tried:
            settings |= {"NCCL_ALGO": "allreduce:" + tried["algorithm"], "NCCL_PROTO": "allreduce:" + tried["protocol"]}
        if "channels" in tried:
            settings |= dict.fromkeys(("NCCL_MIN_CTAS", "NCCL_MAX_CTAS"), str(tried["channels"]))
        theirs += peer(2, "allreduce", "-b 8 -e 1G -f 2", settings=settings).seconds
    report_seconds(f"the default and {len(outcome['tried'])} settings, allreduce to 1 GiB, 2 ranks", theirs, own.seconds, "3x")


def gains():
    """Holds what tune promises against fresh launches with and without its lines. It also runs on an NCCL before 2.30."""
    advice = tuning("-b 8 -e 16M -f 4")[1]["recommendations"]
    promises = [{effect["bytes"]: effect for effect in each["sizes"] if effect["confirmed"]} for each in advice]
    if not advice:
        return report("tune", "", "", "the default is already best", "")
    sizes = f"-b 8 -e {max(map(max, promises))} -f 4 --precision 0.1%"
    settings = [{}, *(dict(line.split("=") for line in each["environment"]) for each in advice)]
    rounds = [[ours(2, ["allreduce"], sizes, settings=each) for each in settings] for _ in range(args.launches)]
    default, *tuned = (by_case(launches, f"afresh with {each}") for each, launches in zip(settings, zip(*rounds)))
    for each, promised, times in zip(advice, promises, tuned):
        for size, effect in promised.items():
            case = "allreduce", size, "out-of-place"
            gain = 1 - statistics.median(times[case]) / statistics.median(default[case])
            work = f"{' '.join(map(str, each['setting'].values()))}, {size} B"
            report(work, "", "", f"saves {gain:.1%} afresh", f"{1 - effect['tuned_us'] / effect['default_us']:.1%}")


PARTS = {part.__name__: part for part in (speed, types, spread, fidelity, across_hosts, checks, batches, each, memory, kernels, mpi, tune, gains)}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", type=Path)
parser.add_argument("--only", default=",".join(PARTS), help="the parts to run (default: %(default)s)")
parser.add_argument("--launches", type=int, default=8, help="launches of each side for spread and fidelity")
parser.add_argument("--hosts", default="4x1,12x1,4x2", help="hosts times their ranks, for across_hosts (default: %(default)s)")
parser.add_argument("--host-sizes", default="-b 1M -e 16M -f 4", help="the sizes for across_hosts (default: %(default)s)")
parser.add_argument("--host-launches", type=int, default=1, help="launches of each side for across_hosts")
parser.add_argument("--collectives", default=",".join(PROGRAMS), help="the collectives for across_hosts (default: all eleven)")
parser.add_argument("--raw", type=Path, help="write every launch's times to this file")
args = parser.parse_args()

print("| Work | nccl-tests | ncclbench | Outcome | Target |\n|---|---|---|---|---|")
for name in args.only.split(","):
    PARTS[name]()
    if args.raw:
        args.raw.write_text(json.dumps(raw))
