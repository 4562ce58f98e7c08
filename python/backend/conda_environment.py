"""Creates the conda-forge environment of environment.yml with py-rattler, which needs no conda."""

import asyncio
import sys
from pathlib import Path

import yaml
from rattler import VirtualPackage, install, solve

ENVIRONMENT_FILE = Path(__file__).resolve().parents[2] / "environment.yml"
END_OF_BUILD_PACKAGES = "# Development"


def create_environment(prefix: Path, *, build_only: bool = False) -> None:
    listing = ENVIRONMENT_FILE.read_text()
    wanted = yaml.safe_load(listing[: listing.index(END_OF_BUILD_PACKAGES)] if build_only else listing)

    async def create() -> None:
        packages = await solve(wanted["channels"], wanted["dependencies"], virtual_packages=VirtualPackage.detect())
        await install(packages, target_prefix=prefix, show_progress=sys.stderr.isatty())

    asyncio.run(create())


if __name__ == "__main__":
    create_environment(Path(sys.argv[1]).resolve())
