"""`hetreg init` and `hetreg run` outside the checkout, from a wheel and from a git URL."""

import subprocess
import sys
import sysconfig

from hetreg.study import locations

ROOT = locations.ROOT
UV = str(ROOT / ".tools" / "bin" / "uv")


def run_command(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def build_wheel(directory):
    run_command(UV, "build", "--wheel", "--out-dir", directory, cwd=ROOT)
    return next(directory.glob("*.whl"))


def create_git_url(directory):
    """Of a new repository that holds the checkout's files as they are now."""
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    run_command("git", "init", cwd=directory)
    run_command(
        "git", "--git-dir", directory / ".git", "--work-tree", ".", "add", "--all", cwd=ROOT
    )
    run_command("git", *author, "commit", "--message", "Test", cwd=directory)
    return f"git+{directory.as_uri()}"


def install_package(source, directory):
    """Install into a new environment in `directory`, and return its site-packages."""
    (directory / "source").mkdir(parents=True)
    run_command(UV, "venv", "--python", sys.executable, "env", cwd=directory)
    options = ["--python", "env", "--no-deps", "--compile-bytecode"]
    run_command(UV, "pip", "install", *options, source(directory / "source"), cwd=directory)
    (site,) = directory.glob("env/lib/*/site-packages")
    return site


def read_installed_files(site):
    paths = [*site.glob("hetreg/**/*"), *site.glob("hetreg-*/entry_points.txt")]
    return {
        path.relative_to(site): path.read_bytes()
        for path in paths
        if path.is_file() and path.suffix != ".pyc"
    }


def test_installed_package(require_programs, finished_runner, empty_runner, tmp_path):
    require_programs(UV, "git")
    site = install_package(create_git_url, tmp_path)
    wheel_site = install_package(build_wheel, tmp_path / "wheel")
    assert read_installed_files(site) == read_installed_files(wheel_site)  # so one run tests both
    # The dependencies are this environment's. Its own link to the checkout is not followed.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    hetreg = str(tmp_path / "env" / "bin" / "hetreg")
    run_command(hetreg, "init", empty_runner.path, cwd=tmp_path)
    assert (empty_runner.path / "config.yaml").read_text() == locations.CONFIG.read_text()
    for example in ("starter", "robust_regression"):
        run_command(hetreg, "init", example, "--example", example, cwd=tmp_path)
        actual, expected = (
            {path.name: path.read_bytes() for path in (parent / example).glob("[!.]*.*")}
            for parent in (tmp_path, locations.EXAMPLES)
        )
        assert actual == expected
    empty_runner.command = [hetreg, "run"]
    assert len(empty_runner.list_planned_jobs(target="all")) > 100

    empty_runner.write_config().edit_config(run=["own"])
    assert str(site / "hetreg" / "pipeline") in empty_runner.run_workflow("--full-output")
    assert len(empty_runner.read_table()) == len(
        finished_runner.read_table().query("study == 'own'")
    )
    # Results do not depend on how the package was installed, so the checkout's are current too.
    empty_runner.path = finished_runner.path
    assert empty_runner.list_planned_jobs() == []
