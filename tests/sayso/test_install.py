"""What pip installs serves outside the checkout. Its dependencies are borrowed, so nothing is downloaded."""

import shutil
import subprocess
import sys

import httpx
import pytest

from tests.support.server import ROOT, Server


def run(*command, **options):
    subprocess.run([*map(str, command)], check=True, stdout=subprocess.DEVNULL, **options)


def from_a_wheel(folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder / "dist", ROOT)  # by way of the sdist
    return next((folder / "dist").glob("*.whl"))


def from_a_git_url(folder):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    clone = shutil.copytree(ROOT, folder / "clone", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *arguments, cwd=clone)
    return f"git+{clone.as_uri()}"


@pytest.mark.parametrize("source", [from_a_wheel, from_a_git_url])
def test_the_installed_command_serves_pages_and_static_files(tmp_path, source):
    target = tmp_path / "installed"
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--target", target]
    run(sys.executable, "-m", "pip", "install", *options, source(tmp_path))
    server = Server(tmp_path / "home", command=[str(target / "bin" / "sayso")])
    try:
        server.start("--demo", PYTHONPATH=str(target))
        with httpx.Client(base_url=server.url, follow_redirects=True) as browser:
            assert "scripted" in browser.get(server.printed_link).text
            for path in ("/admin/", "/static/sayso.css", "/static/js/page.js", "/static/admin/css/base.css"):
                assert browser.get(path).status_code == 200
    finally:
        server.kill()
