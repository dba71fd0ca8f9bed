"""The ways in which a user installs the package, each away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import reckoning_common

ROOT = Path(__file__).parents[2]
NOT_SOURCE = (".*", "build", "log", "dist", "demo_output", "__pycache__", "*.egg-info")
ROS_VARIABLES = ("PYTHONPATH", "LD_LIBRARY_PATH", "AMENT_PREFIX_PATH", "VIRTUAL_ENV")
WITHOUT_ROS = {name: value for name, value in os.environ.items() if name not in ROS_VARIABLES}


def run(*command, cwd, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def copy_of_sources(target):
    def ignore(folder, names):
        built = {"install"} if Path(folder) == ROOT else set()
        return shutil.ignore_patterns(*NOT_SOURCE)(folder, names) | built

    return shutil.copytree(ROOT, target, symlinks=True, ignore=ignore)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return copy_of_sources(tmp_path_factory.mktemp("sources") / "source")


@pytest.fixture(scope="module")
def wheel(sources, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    source = shutil.copytree(sources, folder / "source", symlinks=True)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", source, cwd=folder)
    shutil.rmtree(source)
    return next(folder.glob("*.whl"))


def lend_kernels(site):
    """Spare over a minute of compiling. Another numba, or other sources, would not take them."""
    built = Path(reckoning_common.__file__).parents[1]
    for package in ("formerreckoning_ros", "vifit_ros", "reckoning_common"):
        for kernel in (built / package).rglob("*.nb[ic]"):
            copy = site / kernel.relative_to(built)
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(kernel, copy)


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    """The bin folder of a new environment with the wheel and only what it asks for."""
    folder = tmp_path_factory.mktemp("user")
    run(sys.executable, "-m", "venv", "venv", cwd=folder, env=WITHOUT_ROS)
    run(folder / "venv/bin/pip", "install", "--no-compile", wheel, cwd=folder, env=WITHOUT_ROS)
    lend_kernels(next(folder.glob("venv/lib/*/site-packages")))
    return folder / "venv/bin"


def test_the_wheel_does_both_jobs_without_ros_or_torch(wheel, venv, tmp_path):
    def user(command, *arguments):
        return run(venv / command, *arguments, cwd=tmp_path, env=WITHOUT_ROS)

    assert not {"torch", "rclpy"} & set(user("pip", "list").split())
    assert wheel.name.split("-")[1] in user("formerreckoning", "--version")
    user("formerreckoning", "simulate", "--duration", "20", "--out", "drive")
    for preset in ("robot", "car", "kitti"):
        user("formerreckoning", "run", "drive", "--preset", preset, "--out", preset)
        assert len((tmp_path / preset / "drive.tum").read_text().splitlines()) == 2000
    user("vifit", "simulate", "--duration", "10", "--out", "walkers")
    user("vifit", "fill", "walkers", "--keep-every", "29", "--out", "filled")
    assert any((tmp_path / "filled").iterdir())
    play = [venv / "formerreckoning", "play", "drive"]
    refused = subprocess.run(play, cwd=tmp_path, env=WITHOUT_ROS, capture_output=True, text=True)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "ROS 2" in refused.stderr


def test_a_git_url_installs_the_same_files_as_the_wheel(sources, venv, wheel, tmp_path):
    source = shutil.copytree(sources, tmp_path / "source", symlinks=True)
    shutil.copy(ROOT / ".gitignore", source)
    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.org")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        run(*git, *arguments, cwd=source)
    install = [venv / "pip", "install", "--no-deps", "--no-compile", "--target", "site"]
    run(*install, f"git+{source.as_uri()}", cwd=tmp_path, env=WITHOUT_ROS)
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if ".dist-info/" not in name]
        assert sum(name.endswith(".safetensors") for name in names) >= 3
        for name in names:
            assert (tmp_path / "site" / name).read_bytes() == archive.read(name)
    found = WITHOUT_ROS | {"PYTHONPATH": str(tmp_path / "site")}
    for command in ("formerreckoning", "vifit"):
        assert "simulate" in run(tmp_path / "site/bin" / command, "--help", cwd=tmp_path, env=found)


def test_a_plain_colcon_build_stands_alone_and_colcon_test_runs_tests(tmp_path):
    """scripts/setup's build, which every ROS test uses, is the one with --symlink-install."""
    pytest.importorskip("colcon_core")
    source = copy_of_sources(tmp_path / "src/formerreckoning_ros")
    colcon = (sys.executable, "-m", "colcon")
    options = f"-DPython3_EXECUTABLE={sys.executable}", "-DCOMPILE_FILTERS=OFF"
    run(*colcon, "build", "--cmake-args", *options, cwd=tmp_path)
    few = ("--ctest-args", "-R", "pytest")
    only = os.environ | {"PYTEST_ADDOPTS": "-k test_the_type_hash --ignore-glob=*/vifit/*"}
    run(*colcon, "test", "--return-code-on-test-failure", *few, cwd=tmp_path, env=only)
    results = (tmp_path / "build/formerreckoning_ros").rglob("pytest.xunit.xml")
    assert 'tests="2"' in next(results).read_text()
    shutil.rmtree(source)
    script = """
        source install/local_setup.bash
        python -c 'import formerreckoning_ros.node as a, vifit_ros.node as b; print(a.__file__)'
        python -c 'from formerreckoning_ros.core.config import load_config; load_config({})'
        vifit simulate --duration 5 --out walkers
        test -f install/formerreckoning_ros/share/formerreckoning_ros/launch/odom.launch.py
    """
    assert str(tmp_path / "install") in run("bash", "-ec", script, cwd=tmp_path)
