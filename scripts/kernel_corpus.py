"""Builds the GPU corpus of datasets/kernels as LLVM IR, from pinned Debian packages."""

import hashlib
import subprocess
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

CORPUS = Path(__file__).resolve().parent.parent / "datasets/kernels"
LIBRARIES = "usr/lib/x86_64-linux-gnu/amdgcn/bitcode"
# For each processor, its number in ROCm's libraries and whether its waves have 64 lanes.
PROCESSORS = {
    "gfx900": (9000, True),
    "gfx90a": (9010, True),
    "gfx942": (9402, True),
    "gfx1100": (11000, False),
}


@dataclass
class Group:
    sources: str
    folder: str | None = None
    flags: list[str] = field(default_factory=list)
    kernels: list[str] = field(default_factory=lambda: ["*"])


def run(*command: object, cwd: Path | None = None, data: bytes = b"") -> bytes:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, input=data, capture_output=True)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(words)} failed:\n{done.stderr.decode()}")
    return done.stdout


def write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.part")
    draft.write_bytes(data)
    draft.rename(path)


def unpack(packages: dict[str, str], root: Path) -> None:
    """Downloads the packages and unpacks them under `root`. Nothing is installed."""
    with tempfile.TemporaryDirectory(dir=root.parent) as name:
        draft = Path(name)
        for package, expected in packages.items():
            run("apt-get", "download", package, cwd=draft)
            [archive] = draft.glob("*.deb")
            if (found := hashlib.sha256(archive.read_bytes()).hexdigest()) != expected:
                raise SystemExit(f"{package} has the SHA-256 {found}, not {expected}")
            run("dpkg-deb", "-x", archive, draft / "root")
            archive.unlink()
        (draft / "root").rename(root)


def libraries(root: Path, processor: str) -> list[Path]:
    """OpenCL's built-in functions. ROCm 5.2 is older than some processors, but has only a constant
    for each."""
    number, is_wave64 = PROCESSORS[processor]
    version = root / f"isa_version_{processor}.bc"
    if not version.exists():
        text = f"@__oclc_ISA_version = linkonce_odr addrspace(4) constant i32 {number}"
        write(version, run("llvm-as-22", data=text.encode()))
    switches = ["daz_opt", "unsafe_math", "finite_only", "correctly_rounded_sqrt"]
    names = ["opencl", "ocml", "ockl", "oclc_abi_version_500"]
    names += [f"oclc_{switch}_off" for switch in switches]
    names.append(f"oclc_wavefrontsize64_{'on' if is_wave64 else 'off'}")
    return [root / LIBRARIES / f"{name}.bc" for name in names] + [version]


def compile_source(root: Path, group: Group, source: str, processor: str) -> bytes:
    command = ["clang-22", "--target=amdgcn-amd-amdhsa", f"-mcpu={processor}", "-O2"]
    command += ["-nogpulib", "-cl-std=CL1.2", "-w", "-I.", *group.flags]
    for library in libraries(root, processor):
        command += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(library)]
    command += ["-Xclang", "-disable-llvm-passes", "-c", "-emit-llvm", "-o", "-"]
    folder = root / group.folder if group.folder else CORPUS
    raw = run(*command, f"{source}.cl", cwd=folder)
    # The kernels that are not wanted go before any time is spent on them.
    return run(
        "opt-22",
        f"-mcpu={processor}",
        "-amdgpu-internalize-symbols",
        "-passes=internalize,globaldce,default<O2>",
        f"-internalize-public-api-list={','.join(group.kernels)}",
        data=raw,
    )


def digest(recipe: object) -> str:
    """Part of a name, so that nothing is reused once what it was made from has changed."""
    return hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]


def modules(folder: Path, processor: str, pattern: str) -> list[Path]:
    """The modules whose `group/source` matches `pattern`. Each is built under `folder` once."""
    text = (CORPUS / "corpus.toml").read_bytes()
    corpus = tomllib.loads(text.decode())
    folder = folder.resolve() / digest(corpus["packages"])
    folder.mkdir(parents=True, exist_ok=True)
    root = folder / "packages"
    if not root.exists():
        unpack(corpus["packages"], root)
    paths = []
    for name, keys in corpus["groups"].items():
        group = Group(**keys)
        for source in group.sources.split():
            if Path(name, source).match(pattern):
                own = "" if group.folder else (CORPUS / f"{source}.cl").read_text()
                recipe = digest([group.folder, group.flags, group.kernels, own])
                path = folder / processor / name / f"{source}-{recipe}.bc"
                if not path.exists():
                    write(path, compile_source(root, group, source, processor))
                paths.append(path)
    return paths
