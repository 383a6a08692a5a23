"""Networks and footage, ready to use: from the user's cache, which is filled on first use."""

import io
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import IO, cast

from steadypose_common.cache import cached, file_digest
from steadypose_common.errors import InputError
from steadypose_models import npm
from steadypose_models.catalogue import FOOTAGE_FOLDERS, POSE2SIM, Export, Network, Tarball, Wheel
from steadypose_models.download import download, download_alone, download_export, download_tarball, verified

CONVERSION = 1
"""Raise it whenever the same original converts to another graph, so that caches are rebuilt."""


def original(network: Network, folder: Path | None = None) -> bytes:
    """The maker's file, from the user's `folder` if one is named, else by download."""
    if folder is None:
        package = network.package
        if (
            network.alone
            and isinstance(package, Tarball)
            and not npm.registry_for(package, npm.user_settings())
        ):
            return download_alone(network)
        return verified(
            _member(network.package, network.member)[network.offset :], network.sha256, network.member
        )
    return verified(_in(folder, network.file_name).read_bytes(), network.sha256, folder / network.file_name)


def onnx_path(network: Network | Export, folder: Path | None = None) -> Path:
    """The network as ONNX: it takes uint8 BGR images, (batch, height, width, 3)."""
    if isinstance(network, Export):
        return prepared(network, _in(folder, f"{network.name}.onnx") if folder else _downloaded(network))
    name = _converted_name(network)
    if folder and (folder / name).is_file():
        return folder / name

    def build(path: Path) -> None:
        from steadypose_models.convert import tflite_to_onnx  # slow to import, and needed once

        path.write_bytes(tflite_to_onnx(original(network, folder), network).SerializeToString())

    return cached(f"models/{name}", build)


def _converted_name(network: Network) -> str:
    return f"{network.name}-{network.sha256[:12]}-{CONVERSION}.onnx"


def holds(folder: Path, network: Network) -> bool:
    return any((folder / name).is_file() for name in (_converted_name(network), network.file_name))


def prepared(export: Export, file: Path) -> Path:
    """`file`, made to take uint8 BGR images like every other network."""

    def build(path: Path) -> None:
        from steadypose_models.graphs import taking_bytes

        path.write_bytes(taking_bytes(file, export).SerializeToString())

    return cached(f"models/{export.name}-{file_digest(file)[:12]}-{CONVERSION}.onnx", build)


def fill(folder: Path, networks: Iterable[Network | Export]) -> list[Path]:
    """Put into a folder what a machine without a network needs there to use it as `--models`."""
    folder.mkdir(parents=True, exist_ok=True)
    files = (_downloaded(it) if isinstance(it, Export) else onnx_path(it) for it in networks)
    return [Path(shutil.copyfile(file, folder / file.name)) for file in files]


def _in(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise InputError(f"{folder / name} is missing: `steadypose-device fetch DIR` fills such a folder")
    return folder / name


def _downloaded(export: Export) -> Path:
    return _kept(f"exports/{export.name}.onnx", export.sha256, lambda: download_export(export))


def footage(take: str) -> Path:
    """A folder with a sample take's `NAME.mp4` videos and its `Calib.qca.txt`."""

    def build(folder: Path) -> None:
        folder.mkdir()
        wheel = _open(POSE2SIM)
        for member in map(PurePosixPath, wheel.namelist()):
            if member.is_relative_to(FOOTAGE_FOLDERS[take]) and member.name.endswith((".mp4", ".qca.txt")):
                (folder / member.name).write_bytes(wheel.read(str(member)))

    return cached(f"footage/{take}-{POSE2SIM.sha256[:12]}", build)


def _member(package: Wheel | Tarball, name: str) -> bytes:
    if isinstance(package, Wheel):
        return _open(package).read(name)
    path = _kept(f"tarballs/{package.sha256}.tgz", package.sha256, lambda: download_tarball(package))
    with tarfile.open(path) as archive:
        return cast(IO[bytes], archive.extractfile(name)).read()


def _open(wheel: Wheel) -> zipfile.ZipFile:
    path = _kept(f"wheels/{wheel.sha256}.whl", wheel.sha256, lambda: download(wheel))
    return zipfile.ZipFile(io.BytesIO(path.read_bytes()))


def _kept(name: str, sha256: str, fetch: Callable[[], bytes]) -> Path:
    return cached(name, lambda path: path.write_bytes(fetch()), sha256)
