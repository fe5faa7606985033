import shutil

import pytest
from bootstrap import machine
from bootstrap.environment import Outcome, SetupError
from bootstrap.llama import install_llama
from bootstrap.machine import Machine

PIN = "llama-cpp-python==1.0"


def remove_llama(environment):
    for folder in environment.packages.glob("llama_cpp*"):
        shutil.rmtree(folder)


@pytest.fixture(scope="module")
def bare_environment(tmp_path_factory, quick_environment):
    class Unzipping(quick_environment):
        """pip finds and builds each wheel. Installing one, which is slow, is left to test_run."""

        def pip(self, *arguments, **options):
            match arguments:
                case ("install", wheel):
                    if not any(self.packages.glob("llama_cpp_python-*")):  # as pip would
                        shutil.unpack_archive(wheel, self.packages, "zip")
                case ("uninstall", *_):
                    remove_llama(self)
                case _:
                    return super().pip(*arguments, **options)
            return Outcome(True, "")

    return Unzipping(tmp_path_factory.mktemp("checkout"))


@pytest.fixture
def install(site, bare_environment):
    """Install on a given machine, and return the kind of build that ends up in use."""

    def run(host):
        install_llama(bare_environment, PIN, host)
        return bare_environment.run("-c", "import llama_cpp; print(llama_cpp.KIND)").output.strip()

    yield run
    remove_llama(bare_environment)


def test_cuda_needs_only_a_driver(site, install, bare_environment):
    site.offer_cuda_runtime()
    needs_runtime = "open(__file__.replace('__init__.py', 'lib/libcublasLt.so.12')).close()"
    site.publish_llama("cu124", start=needs_runtime, gpu=True)
    site.publish_llama("cpu")
    assert install(Machine(cuda=(12, 4))) == "cu124"
    beside = sorted(file.name for file in (bare_environment.packages / "llama_cpp/lib").iterdir())
    assert beside == ["libcublas.so.12", "libcublasLt.so.12", "libcudart.so.12"]


def test_the_best_wheel_that_works_is_kept(site, install):
    site.publish_llama("cu130", gpu=True)  # too new for the driver
    site.publish_llama("cu122", start="import os; os._exit(132)")
    site.publish_llama("cu121", gpu=True)  # would fail like its sibling
    site.publish_llama("cu118", gpu=False)  # loads, but finds no GPU
    site.publish_llama("vulkan", gpu=True)
    site.publish_llama("cpu")
    assert install(Machine(cuda=(12, 3), vulkan=True)) == "vulkan"
    asked = list(dict.fromkeys(path.split("/")[1] for path in site.requests))
    assert asked == ["cu123", "cu122", "cu118", "vulkan"]


def test_compiling_for_the_gpu_comes_before_a_wheel_for_the_cpu(site, install):
    site.publish_llama("cpu")
    site.offer_llama_source(gpu=True)
    assert install(Machine(metal=True)) == "compiled"


def test_a_failed_gpu_build_falls_back_to_the_cpu(site, install, monkeypatch):
    monkeypatch.setenv("AFFREVIEW_NO_WHEEL_SEARCH", "1")
    site.publish_llama("cpu")
    site.offer_llama_source()
    assert install(Machine(cuda=(12, 4), nvcc="nvcc")) == "compiled"
    assert site.requests == []
    assert list(dict.fromkeys(site.compile_log.read_text().splitlines())) == [
        f"-DLLAVA_BUILD=OFF -DGGML_CUDA=ON {machine.cores()}",
        f"-DLLAVA_BUILD=OFF -DGGML_METAL=OFF {machine.cores()}",
    ]


def test_with_no_network_and_no_compiler_the_remedy_is_given(site, install, monkeypatch, capsys):
    site.server.verify_request = lambda *_: False  # hangs up on every caller
    monkeypatch.setattr(machine, "has_compiler", lambda: False)
    with pytest.raises(SetupError, match=r"no C\+\+ compiler to build it with\. Install"):
        install(Machine(cuda=(13, 2)))
    said = capsys.readouterr().err
    assert "cannot be reached" in said
    assert said.count("Looking for a prebuilt") == 1
