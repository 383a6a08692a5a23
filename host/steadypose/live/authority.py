"""A rig's certificate authority, and its list of who may connect. Only a listed certificate is let in."""

import hashlib
import json
import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from filelock import FileLock

from steadypose_common.errors import InputError
from steadypose_common.text import parse_file, write_whole
from steadypose_proto.channels import HOST_NAME, Credential

FORMAT_VERSION = 1
AUTHORITY = "authority.pem"
HOST = "host.pem"
OPERATOR_KEY = "operator.pem"
MEMBERS = "members.json"
CAMERA = "camera"
SUBSCRIBER = "subscriber"
OPERATOR = "operator"
VALID_FROM = datetime(1969, 12, 31, tzinfo=timezone.utc)
"""A board without a battery starts in 1970, and must still believe the host."""
AUTHORITY_YEARS = 30
MEMBER_YEARS = 10
_OWNER_ONLY = 0o600

log = logging.getLogger(__name__)


class Member(NamedTuple):
    role: str
    name: str
    expires: str


class Authority:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / MEMBERS).exists():
            raise InputError(f"{folder} holds no rig's keys: `steadypose keys init` makes them")
        self._stamp, self.members = self._stamp_now(), self._read()
        """By the fingerprint of their certificate."""

    @classmethod
    def create(cls, folder: Path) -> "Authority":
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is not empty, and keys are never replaced")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        key = ec.generate_private_key(ec.SECP256R1())
        subject = _name(f"steadypose rig {x509.random_serial_number():x}"[:40])
        certificate = (
            _certificate(subject, subject, key, AUTHORITY_YEARS)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .sign(key, hashes.SHA256())
        )
        write_whole(folder / AUTHORITY, _pem(key, certificate, certificate), _OWNER_ONLY)
        write_whole(folder / HOST, _issued(folder, HOST_NAME, server=True)[0], _OWNER_ONLY)
        _write_members(folder, {})
        authority = cls(folder)
        authority.enrol(OPERATOR, "operator", folder / OPERATOR_KEY)
        return authority

    def enrol(self, role: str, name: str, out: Path, *, replace: bool = False) -> Member:
        """With `replace`, any earlier credential of that name is revoked."""
        if not (name.strip() and name.isprintable()):
            raise InputError("a name must be printable, and not empty")
        if out.exists() and not (replace and _fingerprint_in(out) in self._named(name)):
            raise InputError(f"{out} exists: choose another --out")
        with self._editing():
            if self._named(name) and not replace:
                raise InputError(f"{name} is enrolled: --replace revokes its credential and makes a new one")
            pem, certificate = _issued(self.folder, role, server=False)
            member = Member(role, name, certificate.not_valid_after_utc.date().isoformat())
            write_whole(out, pem, _OWNER_ONLY)
            self._strike(name)
            self.members[certificate.fingerprint(hashes.SHA256()).hex()] = member
        return member

    def revoke(self, name: str) -> None:
        with self._editing():
            if not self._named(name):
                raise InputError(f"nobody is enrolled as {name}")
            self._strike(name)

    def member(self, certificate: bytes) -> Member | None:
        return self.members.get(_fingerprint(certificate))

    def refresh(self) -> bool:
        """Take up what other processes have changed. A list that cannot be read lets nobody in."""
        if (stamp := self._stamp_now()) == self._stamp:
            return False
        self._stamp, self.members = stamp, {}
        try:
            self.members = self._read()
        except InputError as error:
            log.error("%s", error)
        return True

    def _named(self, name: str) -> list[str]:
        return [key for key, member in self.members.items() if member.name.casefold() == name.casefold()]

    def _strike(self, name: str) -> None:
        for key in self._named(name):
            del self.members[key]

    def _stamp_now(self) -> tuple[int, int] | None:
        path = self.folder / MEMBERS
        return ((stat := path.stat()).st_mtime_ns, stat.st_ino) if path.exists() else None

    def _read(self) -> dict[str, Member]:
        def parse(text: str) -> dict[str, Member]:
            try:
                document = json.loads(text)
                members = {key: Member(**member) for key, member in document["members"].items()}
                later = document["format"] > FORMAT_VERSION
            except (ValueError, LookupError, TypeError, AttributeError):
                raise InputError("it is damaged") from None
            if later:
                raise InputError("it was written by a later steadypose")
            return members

        return parse_file(self.folder / MEMBERS, parse, limit_mb=16)

    @contextmanager
    def _editing(self) -> Iterator[None]:
        with FileLock(self.folder / ".lock"):
            self.members = self._read()
            yield
            _write_members(self.folder, self.members)


def _write_members(folder: Path, members: dict[str, Member]) -> None:
    document = {
        "format": FORMAT_VERSION,
        "members": {key: member._asdict() for key, member in members.items()},
    }
    write_whole(
        folder / MEMBERS, json.dumps(document, indent=1) + "\n", 0o644
    )  # root's edit must not lock the host out


def _fingerprint(certificate: bytes) -> str:
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.decode().strip())).hexdigest()


def _fingerprint_in(path: Path) -> str:
    return _fingerprint(Credential.load(path).certificate)


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common)])


def _certificate(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, years: int
) -> x509.CertificateBuilder:
    expiry = datetime.now(timezone.utc) + timedelta(days=round(365.25 * years))
    return x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), VALID_FROM, expiry
    )


def _issued(folder: Path, subject: str, *, server: bool) -> tuple[str, x509.Certificate]:
    ours, key = Credential.load(folder / AUTHORITY), ec.generate_private_key(ec.SECP256R1())
    authority, signer = (
        x509.load_pem_x509_certificate(ours.certificate),
        serialization.load_pem_private_key(ours.key, None),
    )
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    use = ExtendedKeyUsageOID.SERVER_AUTH if server else ExtendedKeyUsageOID.CLIENT_AUTH
    certificate = (
        _certificate(_name(subject), authority.subject, key, AUTHORITY_YEARS if server else MEMBER_YEARS)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([use]), critical=False)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(subject)]), critical=False)
        .sign(signer, hashes.SHA256())
    )
    return _pem(key, certificate, authority), certificate


def _pem(key: ec.EllipticCurvePrivateKey, *certificates: x509.Certificate) -> str:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return b"".join([private, *(certificate.public_bytes(pem) for certificate in certificates)]).decode()
