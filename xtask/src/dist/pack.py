"""Writes archives, with the same permissions from any system: pack.py LEVEL FOLDER '[[NAME, [[MEMBER, FILE], ...]], ...]'"""

import base64
import gzip
import hashlib
import io
import json
import sys
import tarfile
import time
import zipfile
from pathlib import Path, PurePosixPath


def mode(member: str) -> int:
    return 0o755 if PurePosixPath(member).name in ("crew", "crew.exe", "crew.mjs") else 0o644


def with_record(members: dict) -> dict:
    """A wheel ends with a list of its members and their hashes."""
    record = next(name for name in members if name.endswith("/WHEEL")).replace("/WHEEL", "/RECORD")
    lines = []
    for name, data in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        lines.append(f"{name},sha256={digest},{len(data)}\n")
    return {**members, record: "".join([*lines, f"{record},,\n"]).encode()}


def write_zip(path: Path, members: dict, level: int) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            entry = zipfile.ZipInfo(name, time.localtime()[:6])
            entry.create_system, entry.external_attr = 3, (0o100000 | mode(name)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED, level)


def write_tar(path: Path, members: dict, level: int) -> None:
    with gzip.GzipFile(path, "wb", level, mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode, entry.mtime = len(data), mode(name), int(time.time())
            archive.addfile(entry, io.BytesIO(data))


for package, files in json.loads(sys.argv[3]):
    contents = {member: Path(file).read_bytes() for member, file in files}
    write = write_zip if package.endswith((".zip", ".whl")) else write_tar
    write(Path(sys.argv[2], package), with_record(contents) if package.endswith(".whl") else contents, int(sys.argv[1]))
