"""Builds main.rs twice: on the release's libraries, and on today's.

Both hosts join a copy of today's workspace, with its paths, features and lock file, so that cargo
reuses the builds of today's libraries and of every dependency.
"""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
sys.path.insert(0, str(ROOT / ".ci/released"))
from checkout import released_files, toml

LIBRARIES = ["lifecycle-console", "lifecycle-core", "lifecycle-derive", "stores"]


def write(path, content):
    # Writing the same bytes again would make cargo rebuild.
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def write_manifest(folder, tables):
    write(folder / "Cargo.toml", "".join(f"{key} = {toml(it)}\n" for key, it in tables.items()).encode())


def host_manifest(name, libraries, features, today):
    return {
        "package": {"name": name, "edition": today["workspace"]["package"]["edition"]},
        # As examples, the hosts get the features that the workspace's tests turn on.
        "example": [{"name": name, "path": str(HERE / "main.rs")}],
        "features": {"default": features, "today": []},
        "dev-dependencies": {
            "lifecycle-core": {"path": f"{libraries}/lifecycle-core"},
            "lifecycle-postgres": {"path": f"{libraries}/stores/lifecycle-postgres"},
            "lifecycle-sqlite": {"path": f"{libraries}/stores/lifecycle-sqlite"},
            **{each: today["dev-dependencies"][each] for each in ["serde", "serde_json", "tokio"]},
        },
    }


def lay_out(released, workspace):
    for name, content in released_files(ROOT).items():
        write(released / name, content)

    today = tomllib.loads((ROOT / "Cargo.toml").read_text())
    members = ["lifecycle-*", "stores/*", "old", "new"]
    root = today | {"workspace": today["workspace"] | {"members": members, "default-members": ["."]}}
    write_manifest(workspace, root | {"example": []})
    write_manifest(workspace / "old", host_manifest("old_host", released, [], today))
    write_manifest(workspace / "new", host_manifest("new_host", "..", ["today"], today))
    write(workspace / "src/lib.rs", b"")
    write(workspace / "Cargo.lock", (ROOT / "Cargo.lock").read_bytes())
    for library in LIBRARIES:
        (workspace / library).unlink(missing_ok=True)
        (workspace / library).symlink_to(ROOT / library)


def build():
    """The old host's program, and the new one's."""
    metadata = subprocess.check_output("cargo metadata --no-deps --format-version=1".split(), cwd=ROOT)
    target = Path(json.loads(metadata)["target_directory"])
    workspace = target / "old-host/workspace"
    lay_out(target / "old-host/released", workspace)
    cargo = ["cargo", "build", "--workspace", "--example=old_host", "--example=new_host"]
    subprocess.run([*cargo, f"--target-dir={target}"], cwd=workspace, check=True)
    return target / "debug/examples/old_host", target / "debug/examples/new_host"
