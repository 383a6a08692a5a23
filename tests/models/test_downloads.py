"""Downloads from an npm registry and from a model hub, both served on loopback."""

import base64
import hashlib
import io
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from steadypose_common.errors import InputError
from steadypose_models import npm, store
from steadypose_models.catalogue import CHOICES, HUB_REPOSITORY, HUB_REVISION, RTMO, SSD, Tarball
from steadypose_models.download import download_tarball


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def packed(content):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("package/assets.data")).size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("2023/deploy.json", "{}")
        archive.writestr("2023/end2end.onnx", content)
    return file.getvalue()


CONTENT = packed(b"head" + b"weights")
TOY = Tarball("@maker/toy", "1.0", "tests", "none", len(CONTENT), sha256(CONTENT))
TOY_PATH = "/Team/npm/@maker/toy/-/toy-1.0.tgz"
HUB_PATH = f"/{HUB_REPOSITORY}/resolve/{HUB_REVISION}/{RTMO.archive}"


class Handler(BaseHTTPRequestHandler):
    """A file that is text is the address to redirect to."""

    def do_HEAD(self):
        self.server.asked.append((self.path, self.headers["Authorization"]))
        body = self.server.files.get(self.path, b"")
        self.send_response(302 if isinstance(body, str) else 200 if body else 404)
        if isinstance(body, str):
            self.send_header("Location", body)
            body = b""
        for name, value in {
            "Content-Length": len(body),
            "ETag": sha256(body),
            "X-Repo-Commit": HUB_REVISION,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def server(monkeypatch, tmp_path):
    """With an empty cache, and none of this machine's own settings. It is the machine's registry."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.place = {TOY_PATH: CONTENT}, [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in list(os.environ):
            if name.lower().startswith(("npm_config_", "hf_")) or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        (tmp_path / "machine").write_text(f"registry=http://{server.place}/Team/npm")
        monkeypatch.setenv("NPM_CONFIG_GLOBALCONFIG", str(tmp_path / "machine"))
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_ENDPOINT", f"http://{server.place}")
        monkeypatch.setenv("STEADYPOSE_CACHE", str(tmp_path / "cache"))
        yield server
        server.shutdown()


@pytest.fixture
def npmrc(server, tmp_path):
    return lambda text: (tmp_path / ".npmrc").write_bytes(text.replace("HERE", server.place).encode())


def test_a_network_is_cut_from_its_tarball_which_is_fetched_once_and_checked_each_time(server, tmp_path):
    network = replace(SSD, package=TOY, member="package/assets.data", offset=4, sha256=sha256(b"weights"))
    assert [store.original(network) for _ in range(2)] == [b"weights"] * 2
    assert server.asked == [(TOY_PATH, None)]
    next(tmp_path.glob("cache/tarballs/*.tgz")).write_bytes(CONTENT[:20])
    assert (store.original(network), len(server.asked)) == (b"weights", 2)


@pytest.mark.parametrize(
    "text",
    [
        "registry=http://HERE/Team/npm/",
        '\ufeff; ours\r\n\r\n  Registry = "http://HERE/Team/npm"  \r\n#registry=http://HERE/old\r\n',
        "registry\t=\thttp://HERE/Team/npm ; the mirror\nfund\n",
        "@maker:registry='http://HERE/Team/npm/'\nregistry=http://HERE/other\n@else:registry=http://HERE/else",
        "registry=http://HERE/${TEAM}/npm${UNSET?}",
    ],
)
def test_the_users_registry_comes_before_the_machines(server, npmrc, tmp_path, monkeypatch, text):
    (tmp_path / "machine").write_text(f"registry=http://{server.place}/other")
    monkeypatch.setenv("TEAM", "Team")
    npmrc(text)
    assert download_tarball(TOY) == CONTENT


def test_the_environment_comes_before_the_users_file(server, npmrc, monkeypatch):
    npmrc("registry=http://HERE/other")
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", f"http://{server.place}/Team/npm")
    assert download_tarball(TOY) == CONTENT


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("//HERE/Team/npm/:_authToken=${TOKEN}", "Bearer s3cret"),
        ("//HERE/:_authToken=a$TOKEN==", "Bearer a$TOKEN=="),
        ("//HERE/Team:_authToken=near\n//HERE/:_authToken=far", "Bearer near"),
        (f"//HERE/Team/npm/:_auth={encoded('me:pw')}", f"Basic {encoded('me:pw')}"),
        (f"//HERE/:username=me\n//HERE/:_password={encoded('pw')}", f"Basic {encoded('me:pw')}"),
        ("registry=http://me:p%40w@HERE/Team/npm", f"Basic {encoded('me:p@w')}"),
        ("//127.0.0.1/:_authToken=a\n//HERE/Tea/:_authToken=b\n//HERE/else/:_authToken=c", None),
    ],
)
def test_a_credential_goes_to_its_own_registry_and_follows_no_redirect(
    server, npmrc, monkeypatch, text, sent
):
    monkeypatch.setenv("TOKEN", "s3cret")
    server.files = {TOY_PATH: "/storage", "/storage": CONTENT}
    npmrc(text)
    assert download_tarball(TOY) == CONTENT
    assert server.asked == [(TOY_PATH, sent), ("/storage", None)]


def test_npms_proxy_is_used_except_where_it_is_not_to_be(server, npmrc):
    server.files[whole := f"http://{server.place}{TOY_PATH}"] = CONTENT
    for text in ("proxy=http://HERE", "proxy=http://HERE\nnoproxy=localhost, 127.0.0.1", "proxy=null"):
        npmrc(text)
        assert download_tarball(TOY) == CONTENT
    assert [path for path, _ in server.asked] == [whole, TOY_PATH, TOY_PATH]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("registry=http://me:s3cret@HERE/gone", r"toy@1\.0 from 127\.0\.0\.1.*404.*--models"),
        ("registry=HERE", "must begin with https://"),
        ("registry=http://HERE/short", "SHA-256"),
        ("registry=http://HERE/long", "SHA-256"),
    ],
)
def test_a_failure_names_its_cause_and_no_password(server, npmrc, text, cause):
    for name, content in {"short": CONTENT[:-1], "long": CONTENT + b"\0"}.items():
        server.files[TOY_PATH.replace("Team/npm", name)] = content
    npmrc(text)
    with pytest.raises(InputError, match=cause) as refusal:
        download_tarball(TOY)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_without_settings_an_installed_npm_names_the_registry():
    address = npm.request_for(SSD.package, {}).full_url
    assert address.startswith("http")
    assert address.endswith("/@mediapipe/objectron/-/objectron-0.4.1675468480.tgz")


def test_with_neither_settings_nor_npm_the_file_comes_from_its_maker(server, monkeypatch):
    monkeypatch.delenv("NPM_CONFIG_GLOBALCONFIG")
    monkeypatch.setenv("PATH", "")
    server.files["/toy.tflite"] = b"weights"
    url = f"http://127.0.0.1:{server.server_port}/toy.tflite"
    assert store.original(replace(SSD, sha256=sha256(b"weights"), alone=(url, 7))) == b"weights"
    with pytest.raises(InputError, match="SHA-256"):
        store.original(replace(SSD, alone=(url, 7)))


def test_every_file_that_can_be_chosen_has_a_checksum_of_its_own():
    files = {file for files in CHOICES.values() for file in files}
    assert len({bytes.fromhex(file.sha256) for file in files if len(file.sha256) == 64}) == len(files)


def fetch_rtmo(folder):
    """In a process of its own, since the hub's client reads its settings on import."""
    script = f"""import dataclasses, steadypose_device.cli as cli, steadypose_models.catalogue as catalogue
catalogue.CHOICES["rtmo"] = (dataclasses.replace(catalogue.RTMO, sha256={sha256(b"weights")!r}),)
cli.main()"""
    command = [sys.executable, "-c", script, "fetch", folder, "--network", "RTMO"]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_an_export_comes_from_the_hubs_pinned_revision_once(server, tmp_path):
    server.files[HUB_PATH] = zipped(b"weights")
    assert "Apache-2.0" in fetch_rtmo(tmp_path / "first").stdout
    server.asked.clear()
    assert (fetch_rtmo(tmp_path / "second").returncode, server.asked) == (0, [])
    assert (tmp_path / "second/rtmo.onnx").read_bytes() == b"weights"


@pytest.mark.parametrize(
    ("served", "cause"),
    [(b"", "404"), (zipped(b"others"), "SHA-256"), (b"<html>", "not a zip")],
    ids=["none", "another", "a page"],
)
def test_a_hub_that_gives_no_file_or_another_leaves_nothing_and_names_the_way_out(
    server, tmp_path, served, cause
):
    server.files[HUB_PATH] = served
    result = fetch_rtmo(tmp_path / "models")
    assert (result.returncode, list(tmp_path.rglob("rtmo.onnx"))) == (2, [])
    assert cause in (last := result.stderr.splitlines()[-1])
    assert "as rtmo.onnx" in last
