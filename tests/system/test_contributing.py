"""The example rule of docs/contributing.md, added to a copy of the package as that page says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from outcomes import execute, read

ROOT = Path(__file__).parents[2]
RULE, REGISTRY_LINE, TEST, *_ = re.findall(
    r"```\w+\n(.*?)```", (ROOT / "docs/contributing.md").read_text(), re.DOTALL
)
TANKER_AT_20_KN = """CREATE TABLE feed AS SELECT 201000001 AS mmsi, 80 AS ship_type, 20 AS sog, 10 AS lon,
    n / 180.0 AS lat, '2024-06-01 09:30Z'::timestamptz + n * interval '1m' AS ts
    FROM generate_series(0, 60) AS n"""


def test_the_example_rule_passes_its_test_and_is_scored(prefect, engine, tmp_path):
    package = shutil.copytree(ROOT / "src/wakewatch", tmp_path / "wakewatch")
    (package / "models/rules/fast_tanker.py").write_text(RULE)
    registry = (package / "models/registry.py").read_text()
    registry = registry.replace("rules import ", "rules import fast_tanker, ").replace(
        "\n]", f"\n{REGISTRY_LINE}]"
    )
    (package / "models/registry.py").write_text(registry)
    (tmp_path / "test_it.py").write_text(TEST)
    (tmp_path / "wakewatch.toml").write_text('source.positions = "feed"\nfast_tanker.top_kn = 18')
    execute(engine, TANKER_AT_20_KN)

    def run(*command):
        environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT / 'tests'}"}
        program = Path(sys.executable).with_name(command[0])
        return subprocess.check_output([program, *command[1:]], cwd=tmp_path, env=environment, text=True)

    assert "2 passed" in run("pytest", "--disable-plugin-autoload", "test_it.py")
    run("wakewatch", "score")

    assert read(engine, "SELECT kind FROM reporting.alerts").kind.tolist() == ["fast_tanker"]
    assert "A tanker made up to 20 kn for 60 min" in run("wakewatch", "alerts", "--kind", "fast_tanker")
