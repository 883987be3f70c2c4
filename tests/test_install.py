import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support.outside import ROOT, need


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def files_under(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in files}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed, so that the test sees uncommitted work too."""
    need("git")
    folder = tmp_path_factory.mktemp("repository")
    for name in ("ibmad", "cli"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m."]):
        run("git", *words, cwd=folder, check=True)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_demo_runs_outside_the_checkout(repository, tmp_path, way):
    source = f"git+file://{repository}"
    if way == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, repository, check=True)
        (source,) = tmp_path.glob("*.whl")
    target = tmp_path / "site"
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--target", target]
    run(sys.executable, "-m", "pip", "install", *options, source, check=True)
    # Without site, the editable install's path file is not read: only the dependencies are found there.
    env = os.environ | {"PYTHONPATH": f"{target}:{sysconfig.get_path('purelib')}"}
    result = run(sys.executable, "-S", target / "bin/ibmad", "audit", "--demo", env=env)
    assert result.returncode == 2, result.stderr
    assert "link-width" in result.stdout
    page = tmp_path / "report.html"
    result = run(sys.executable, "-S", target / "bin/ibmad", "audit", "--demo", "--html", page, env=env)
    assert result.returncode == 2, result.stderr
    assert "link-width" in page.read_text()
    assert files_under(target / "ibmad") == files_under(ROOT / "ibmad")
    assert {path.name for path in target.iterdir() if "dist-info" not in path.name} == {"bin", "ibmad", "ibmad_cli"}
