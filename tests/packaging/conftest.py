"""Set-up runs for real here, with venv and pip, but on tiny packages from a server of our own."""

import functools
import io
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pip
import pytest

PACKAGING = Path(__file__).parents[2] / "packaging"
sys.path.append(str(PACKAGING))

# A build backend that hands over the wheel beside it, so that no build tool has to be fetched.
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import glob, os, shutil

def build_wheel(folder, *_, **__):
    if "COMPILE_LOG" in os.environ and glob.glob("llama*.whl"):
        with open(os.environ["COMPILE_LOG"], "a") as log:
            print(os.environ["CMAKE_ARGS"], os.environ["CMAKE_BUILD_PARALLEL_LEVEL"], file=log)
        if "CUDA=ON" in os.environ["CMAKE_ARGS"]:
            raise SystemExit("nvcc fatal")
    [wheel] = glob.glob("*.whl")
    shutil.copy(wheel, folder)
    return wheel

build_editable = build_wheel
"""
LLAMA = """
__version__ = "1.0"
KIND = {kind!r}
def llama_backend_init():
    {start}
def llama_supports_gpu_offload():
    return {gpu}
"""
APP = """
import sys
def main():
    print("affreview ran with", sys.argv[1:])
    return 7
"""


@pytest.fixture(scope="session")
def quick_environment():
    """Makes an environment with the tests' own pip, since installing one takes seconds."""
    from bootstrap.environment import Environment

    class WithLentPip(Environment):
        def _add_pip(self):
            shutil.copytree(Path(pip.__file__).parent, self.packages / "pip")

    return WithLentPip


def write_wheel(folder, name, version, files, requires=(), scripts=""):
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}", *requires]
    files = files | {
        f"{info}/METADATA": "\n".join(metadata) + "\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{scripts}",
        f"{info}/RECORD": "",
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in files.items():
            wheel.writestr(member, text)
    return path


class Site:
    """A checkout, the packages that pip is set up to find, and the makers' indexes."""

    def __init__(self, folder):
        self.checkout = folder / "a checkout"
        self.links = folder / "links"
        self.served = folder / "served"
        self.compile_log = folder / "compile.log"
        self.requests = []
        self.links.mkdir()
        shutil.copytree(PACKAGING, self.checkout / "packaging")
        (self.checkout / "backend.py").write_text(BACKEND)
        (self.checkout / "pyproject.toml").write_text(
            f'{BUILD_SYSTEM}[project]\ndependencies = ["llama-cpp-python==1.0"]\n'
        )
        requires = [
            "Requires-Dist: llama-cpp-python==1.0",
            "Provides-Extra: semantic",
            "Requires-Dist: torch; extra == 'semantic'",
        ]
        write_wheel(self.checkout, "app", "1", {"app.py": APP}, requires, "affreview = app:main")

    def offer_llama(self, folder, kind, start="pass", gpu=False):
        module = LLAMA.format(kind=kind, start=start, gpu=gpu)
        return write_wheel(folder, "llama_cpp_python", "1.0", {"llama_cpp/__init__.py": module})

    def publish_llama(self, kind, **traits):
        self.offer_llama(self.served / kind / "llama-cpp-python", kind, **traits)

    def offer_llama_source(self, gpu=False):
        wheel = self.offer_llama(self.links.with_name("source"), "compiled", gpu=gpu)
        files = {
            "pyproject.toml": BUILD_SYSTEM.encode(),
            "backend.py": BACKEND.encode(),
            wheel.name: wheel.read_bytes(),
        }
        with tarfile.open(self.links / "llama_cpp_python-1.0.tar.gz", "w:gz") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(f"llama_cpp_python-1.0/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))

    def offer_cuda_runtime(self):
        """As NVIDIA lays out its wheels for CUDA 12."""
        for name, libraries in {
            "cuda_runtime": ["libcudart.so.12", "libOpenCL.so.1"],
            "cublas": ["libcublas.so.12", "libcublasLt.so.12"],
        }.items():
            files = {f"nvidia/{name}/lib/{library}": "" for library in libraries}
            write_wheel(self.links, f"nvidia_{name}_cu12", "12.9", files)

    def offer_torch(self, folder, version):
        write_wheel(folder, "torch", version, {"torch.py": f"VERSION = {version!r}"})

    def run(self, *arguments):
        command = [sys.executable, self.checkout / "packaging" / "run.py", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    def installed(self, module, name):
        python = self.checkout / ".venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
        query = f"import {module}; print({module}.{name})"
        return subprocess.run([python, "-c", query], capture_output=True, text=True).stdout.strip()


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path)

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            site.requests.append(self.path)

        def log_error(self, *_):
            pass

    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=site.served)
    )
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    for name in list(os.environ):
        if name.startswith(("PIP_", "CMAKE_", "AFFREVIEW_")):
            monkeypatch.delenv(name)
    for name, value in {
        "AFFREVIEW_WHEEL_INDEX": f"http://127.0.0.1:{server.server_port}",
        "AFFREVIEW_TORCH_INDEX": f"http://127.0.0.1:{server.server_port}",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": site.links.as_uri(),
        "PIP_CACHE_DIR": tmp_path / "cache",
        "no_proxy": "127.0.0.1",
        "COMPILE_LOG": site.compile_log,
        "CXX": "unused",
    }.items():
        monkeypatch.setenv(name, str(value))
    site.server = server
    yield site
    server.shutdown()
    server.server_close()
