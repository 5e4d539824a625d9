"""Splits a callgrind profile's instructions by the library that ran them."""
import re
from pathlib import Path

# The first match counts. Open MPI 5 links ob1 and its own BTLs into its libraries, where they count as MPI.
PARTS = {
    "ferry": r"mca_\w+_ferry",
    "ob1": r"mca_pml_ob1",
    "provider": r"rdmav\d|libibverbs|librdmacm|libdat|libdapl",
    "rival": r"mca_btl_|mca_pml_|mca_mtl_|libuc[mpst]|libfabric",
    "MPI+OPAL": r"libmpi|libopen-|/mca_|libevent",
    "libc": r"/libc\.|/ld-linux|vdso",
    "harness": r"",
}
CALLGRIND = ["valgrind", "-q", "--tool=callgrind", "--instr-atstart=no", "--collect-atstart=no",
             "--compress-strings=no", "--compress-pos=no"]


def split(profile: Path) -> dict[str, int]:
    costs = dict.fromkeys(PARTS, 0)
    part, follows_call = "harness", False
    for line in profile.read_text(errors="replace").splitlines():
        if line.startswith("ob="):
            part = next(name for name, pattern in PARTS.items() if re.search(pattern, line))
        elif line[:1].isdigit() and not follows_call:  # the line after a call holds the callee's cost
            costs[part] += sum(map(int, line.split()[1:2]))
        follows_call = line.startswith("calls=")
    return costs
