"""Building the benchmark programs, and starting them over a transport."""
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOP = HERE.parent.parent

OB1 = "--mca pml ob1 --mca osc ^ucx,sm --mca btl"
UCX = "--mca pml ucx --mca osc ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any"
PRESETS = {
    "ferry": f"{OB1} ferry,self",
    "ferry-rdma": f"{OB1} ferry,self --mca btl_ferry_transports verbs",
    "ferry-dat": f"{OB1} ferry,self --mca btl_ferry_transports dat",
    "vader": f"{OB1} vader,self",
    "vader-tuned": f"{OB1} vader,self --mca btl_vader_eager_limit 32768 --mca btl_vader_fbox_size 65536"
                   " --mca btl_vader_single_copy_mechanism none",
    "ucx": f"{UCX} -x UCX_TLS=sm,self",
    "ucx-any": UCX,
    "ucx-rc": f"{UCX} -x UCX_NET_DEVICES=rxe0:1 -x UCX_TLS=rc_verbs,ud_verbs,self"
              " -x UCX_UD_VERBS_ETH_DGID_CHECK=n",
    "ofi-rxm": "--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include verbs;ofi_rxm --mca osc pt2pt"
               " --mca btl self -x FI_UNIVERSE_SIZE=32",
}


class Failure(Exception):
    """Something that the user must put right; the text says what."""


def need(program: str, package: str) -> None:
    if not shutil.which(program):
        raise Failure(f"{program} is missing: install {package}")


def parse_transports(words: list[str]) -> dict[str, str]:
    transports = {}
    for word in words:
        name, has_flags, flags = word.partition("=")
        if not has_flags and name not in PRESETS:
            raise Failure(f"there is no transport '{name}': use NAME=FLAGS or one of {', '.join(PRESETS)}")
        transports[name] = flags if has_flags else PRESETS[name]
    return transports


def make_environment(plugins: Path | None, is_local: bool) -> dict[str, str]:
    """The caller's own settings win."""
    variables = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    if plugins:
        variables["OMPI_MCA_mca_base_component_path"] = f"{plugins}:SYSTEM_DEFAULT"
    version = subprocess.run(["mpirun", "--version"], capture_output=True, text=True, check=False).stdout
    if is_local and " 4." in version:
        variables["OMPI_MCA_oob_tcp_if_include"] = "lo"
    return {**variables, **os.environ}


@dataclass
class Launcher:
    out: Path
    hosts: list[str]  # empty for this one
    timeout: int
    environment: dict[str, str]

    def build(self, name: str) -> str:
        source, program = HERE / f"{name}.c", self.out / name
        if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
            if subprocess.run(["mpicc", "-O2", "-o", program, source], check=False).returncode:
                raise Failure(f"cannot compile {source}")
        return str(program)

    def placement(self, ranks: int) -> list[str]:
        hosts = self.hosts or ["localhost"]
        if ranks > 2:
            return ["--oversubscribe", "--bind-to", "none", "--map-by", "node",
                    *(["--host", ",".join(hosts)] if self.hosts else [])]
        return ["--host", ",".join(hosts) if len(hosts) > 1 else f"{hosts[0]}:2", "--bind-to", "hwthread"]

    def run(self, flags: str, program: list[str], ranks: int = 2) -> str:
        """Returns the job's output. Some hosts replace the ranks' component path, so `env` sets it again."""
        path = self.environment.get("OMPI_MCA_mca_base_component_path")
        wrapper = ["env", f"OMPI_MCA_mca_base_component_path={path}"] if path else []
        command = ["mpirun", "--timeout", str(self.timeout), "-n", str(ranks), *self.placement(ranks),
                   *shlex.split(flags), *wrapper, *program]
        done = subprocess.run(command, capture_output=True, text=True, env=self.environment, cwd=self.out,
                              stdin=subprocess.DEVNULL, check=False)
        if done.returncode:
            raise JobFailure(f"this failed: {shlex.join(command)}\n{done.stderr[:600]}", done.stdout)
        return done.stdout


class JobFailure(Failure):
    def __init__(self, text: str, output: str) -> None:
        super().__init__(text)
        self.output = output
