"""Creates the conda-forge environment of environment.yml with py-rattler, for machines that have no conda."""

import asyncio
import sys
from pathlib import Path

import yaml
from rattler import VirtualPackage, install, solve

ENVIRONMENT_FILE = Path(__file__).resolve().parents[1] / "environment.yml"


async def _create(prefix: Path) -> None:
    wanted = yaml.safe_load(ENVIRONMENT_FILE.read_text())
    packages = await solve(wanted["channels"], wanted["dependencies"], virtual_packages=VirtualPackage.detect())
    await install(packages, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(_create(Path(sys.argv[1]).resolve()))
