"""Finds the file that defines the deployments, and catches the faults in it that Prefect would skip over."""

from pathlib import Path

import yaml

from wakewatch.errors import WakewatchError

PACKAGED = Path(__file__).parents[1] / "prefect.yaml"


def checked_file(path: Path | None) -> Path:
    path = (path or PACKAGED).expanduser().resolve()
    advice = f"Start from a copy of {PACKAGED.resolve()}."
    try:
        content = yaml.safe_load(path.read_text(encoding="utf-8"))
    except (OSError, UnicodeDecodeError, yaml.YAMLError) as error:
        raise WakewatchError(f"Cannot read {path} as YAML: {error}\n{advice}") from None
    deployments = content.get("deployments") if isinstance(content, dict) else None
    if not deployments or not isinstance(deployments, list):
        raise WakewatchError(f"{path} has no list of deployments. {advice}")
    for each in deployments:
        if not (isinstance(each, dict) and each.get("name") and each.get("entrypoint")):
            raise WakewatchError(f"Each deployment in {path} needs a name and an entrypoint. {advice}")
    return path
