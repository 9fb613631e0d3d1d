"""Installs PostgreSQL and PostGIS from conda-forge, once for all of a user's homes.

The Dockerfile runs it too, for the client programs:
`python -m wakewatch.deploy.embedded.programs FOLDER PACKAGE...`.
"""

import asyncio
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from wakewatch.console import console
from wakewatch.deploy.locks import file_lock
from wakewatch.errors import WakewatchError

PACKAGES = ("postgresql=18", "postgis=3.6")
PLATFORMS = {("Linux", "x86_64"), ("Darwin", "x86_64"), ("Darwin", "arm64")}
# Root's server runs as `nobody`, who cannot reach a cache under /root.
ROOT_CACHE = Path("/var/cache/wakewatch")
USE_OWN_SERVER = "Set WAKEWATCH_DATABASE_URL to use a PostGIS server of your own."


def programs() -> Path:
    """The folder that holds `postgres` and `initdb`."""
    if (platform.system(), platform.machine()) not in PLATFORMS:
        raise WakewatchError(
            f"There is no embedded database for {platform.system()} on {platform.machine()}. {USE_OWN_SERVER}"
        )
    if os.geteuid() == 0 and platform.system() != "Linux":
        raise WakewatchError(f"Run as a normal user to use the embedded database. {USE_OWN_SERVER}")
    cache = ROOT_CACHE if os.geteuid() == 0 else user_cache_path("wakewatch")
    prefix = cache / "-".join(PACKAGES).replace("=", "")
    if not (prefix / "complete").exists():
        console.print(f"Installing PostGIS (about 100 MB, once) in {prefix}", markup=False, soft_wrap=True)
        # In a process of its own, for a umask that lets `nobody` read the files.
        command = [sys.executable, "-P", "-m", __name__, str(prefix), *PACKAGES]
        installer = subprocess.run(command, capture_output=True, text=True, umask=0o022)
        if not (prefix / "complete").exists():
            reason = installer.stderr.strip() or "the installer was stopped"
            raise WakewatchError(
                f"Cannot install PostGIS from conda-forge in {prefix}: {reason}\n"
                f"The first use needs the network and the right to write there. {USE_OWN_SERVER}"
            )
    return prefix / "bin"


def _install(prefix: Path, packages: list[str]) -> None:
    """Packages have their prefix written into them, so a marker ends the install instead of a rename."""
    import rattler

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with file_lock(prefix.parent / "install.lock"):
        if (prefix / "complete").exists():
            return
        shutil.rmtree(prefix, ignore_errors=True)
        downloads = prefix / "downloads"
        gateway, host = rattler.Gateway(cache_dir=downloads), rattler.VirtualPackage.detect()
        found = asyncio.run(rattler.solve(["conda-forge"], packages, gateway=gateway, virtual_packages=host))
        asyncio.run(rattler.install(found, prefix, cache_dir=downloads, show_progress=False))
        shutil.rmtree(downloads)
        (prefix / "complete").touch()


if __name__ == "__main__":
    try:
        _install(Path(sys.argv[1]), sys.argv[2:])
    except Exception as error:  # rattler's exceptions have no other common base
        sys.exit(str(error))
