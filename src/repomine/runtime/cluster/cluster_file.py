"""The cluster file: where the scheduler listens, and the one certificate that every member must hold."""

import codecs
import os
import ssl
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
from distributed import Security
from msgspec import Struct

from repomine.errors import UsageError

_LONGEST = 65536


class ClusterFile(Struct, frozen=True):
    format: Literal["repomine cluster 1"]
    address: str
    certificate: str
    key: str

    def __repr__(self) -> str:
        return f"ClusterFile({self.address})"

    def security(self) -> Security:
        roles = {
            f"tls_{role}_{part}": value
            for role in ("client", "scheduler", "worker")
            for part, value in (("cert", self.certificate), ("key", self.key))
        }
        return Security(
            require_encryption=True,
            tls_ca_file=self.certificate,
            tls_min_version=ssl.TLSVersion.TLSv1_3,
            **roles,
        )


def read(path: Path) -> ClusterFile:
    try:
        with path.expanduser().open("rb") as file:
            text = file.read(_LONGEST).removeprefix(codecs.BOM_UTF8)
        content = msgspec.json.decode(text, type=ClusterFile)
        # Dask would take a text without a line break for a path, and connect openly given none.
        if "\n" not in content.certificate or "\n" not in content.key:
            raise ValueError
        scheme, _, place = content.address.partition("://")
        port = int(place.rpartition(":")[2])
        if scheme != "tls" or not 0 < port < 65536:
            raise ValueError
        content.security().get_connection_args("client")
    except (ValueError, msgspec.DecodeError, ssl.SSLError):
        raise UsageError(f"{path} is not a file that `repomine cluster start` wrote, or is damaged") from None
    except OSError as error:
        remedy = "`repomine cluster start FILE` writes it; copy it to each machine"
        raise UsageError(f"cannot read the cluster file {path}: {error.strerror}. {remedy}") from None
    return content


def reuse(path: Path) -> ClusterFile | None:
    """An earlier start's credentials, with which its workers can come back."""
    if not os.path.lexists(path):
        return None
    content = read(path)
    status = path.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise UsageError(f"others may have read or written {path}: delete it to get new credentials")
    return content


def write(path: Path, content: ClusterFile) -> None:
    """The file appears whole, and was never readable by anyone else."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as draft:
        draft.write(msgspec.json.format(msgspec.json.encode(content)) + b"\n")
    os.replace(draft.name, path)


def new() -> ClusterFile:
    """Fresh credentials, without an address yet. Dask's own would fail on a machine whose clock is behind."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    pem = serialization.Encoding.PEM
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "repomine cluster")])
    draft = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(2000, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(9999, 1, 1, tzinfo=UTC),
    )
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    certificate = draft.sign(key, hashes.SHA256()).public_bytes(pem)
    return ClusterFile(
        format="repomine cluster 1", address="", certificate=certificate.decode(), key=secret.decode()
    )
