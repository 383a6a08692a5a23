"""Each tutorial runs as it is typed, from a wheel that is installed outside the checkout."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import command

REPOSITORY = Path(__file__).parents[1]
TUTORIALS = sorted((REPOSITORY / "docs/tutorials").glob("*.md"))


@pytest.fixture(scope="module")
def programs(tmp_path_factory, footage):
    """The folder of an environment's programs. It borrows our dependencies, but not our editable install."""
    root = tmp_path_factory.mktemp("installed")
    subprocess.run(command("uv", "build", "-q", "--wheel", "--out-dir", root, REPOSITORY), check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / "venv"], check=True)
    python = root / "venv/bin/python"
    subprocess.run(
        command("uv", "pip", "install", "-q", "--no-deps", "--python", python, *root.glob("*.whl")),
        check=True,
    )
    (packages,) = root.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return python.parent


@pytest.mark.parametrize(
    "tutorial",
    [pytest.param(it, id=it.stem, marks=[pytest.mark.alone] * (it.stem == "live")) for it in TUTORIALS],
)
def test_its_commands_succeed_and_print_what_it_says(tutorial, programs, tmp_path):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", tutorial.read_text(), re.MULTILINE | re.DOTALL)
    script = "python -c 'import steadypose; assert \"site-packages\" in steadypose.__file__'\n"
    script += "".join(text for kind, text in blocks if kind == "sh")
    settings = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
    with (log := tmp_path / "log").open("w") as file:
        shell = subprocess.Popen(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env=settings,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
        try:
            assert shell.wait(240) == 0, log.read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    expected = [line for kind, text in blocks if kind == "text" for line in text.splitlines()]
    assert expected
    assert [it for it in expected if it not in log.read_text()] == [], log.read_text()


def test_every_link_in_the_docs_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*REPOSITORY.glob("*.md"), *(REPOSITORY / "docs").rglob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            headings = (
                re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                if anchor and target.is_file()
                else []
            )
            anchors = {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}
            broken += [f"{page.name}: {file}#{anchor}"] * (
                not target.exists() or bool(anchor and anchor not in anchors)
            )
    assert broken == []
