"""Lays out a workspace of the released tests, examples and manual around today's libraries.

Cargo tells builds apart by package name, target name, features and path within the workspace. The
libraries keep all four, so their builds are shared with the main workspace. The released tests
get other names, so that they are never taken for today's.
"""

import io
import json
import re
import subprocess
import tarfile
import tomllib
from pathlib import Path

RELEASE = "19dfb40"
PREFIX = "released_"


def released_files(root):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=root, stdout=subprocess.PIPE, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        return {each.name: tar.extractfile(each).read() for each in tar if each.isfile()}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(it)}" for key, it in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def manifest(released, today, libraries):
    merged = released | {
        "package": released["package"] | {"name": "lifecycle-released"},
        "workspace": today["workspace"] | {"members": libraries, "default-members": [".", *libraries]},
        "dev-dependencies": released["dev-dependencies"] | today["dev-dependencies"],
        "profile": today["profile"],
    }
    return "".join(f"{key} = {toml(value)}\n" for key, value in merged.items()).encode()


def lay_out(root, folder, files, libraries):
    """`files` are the release's, and `libraries` the folders of today's published crates."""
    wanted = {}
    for name, content in files.items():
        library = next((each for each in libraries if name.startswith(f"{each}/")), None)
        if library is None:
            wanted[name] = content
        elif name.startswith(f"{library}/tests/"):
            wanted[re.sub(r"/tests/(?!ui/)", f"/tests/{PREFIX}", name, count=1)] = content
    today = tomllib.loads((root / "Cargo.toml").read_text())
    wanted["Cargo.toml"] = manifest(tomllib.loads(files["Cargo.toml"].decode()), today, libraries)
    wanted["Cargo.lock"] = (root / "Cargo.lock").read_bytes()
    for name, content in wanted.items():
        path = folder / name
        # Writing the same bytes again would make cargo rebuild.
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    for library in libraries:
        (folder / library).mkdir(parents=True, exist_ok=True)
        for entry in (root / library).iterdir():
            if entry.name != "tests":
                link = Path(folder, library, entry.name)
                link.unlink(missing_ok=True)
                link.symlink_to(entry)
