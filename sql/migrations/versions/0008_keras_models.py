"""Converts the stored anomaly models from format 1 (NumPy arrays) to format 2 (Keras and ONNX).

The new files are added beside the old ones. A model whose files are damaged stays as it is, in format 1.
"""

import json
from typing import Any

from alembic import op
from sqlalchemy import text

from wakewatch.models.packing import Files, unpack

revision = "0008"
down_revision = "0007"

MODELS = """SELECT DISTINCT version FROM wakewatch.models JOIN wakewatch.model_files USING (version)
    WHERE detector = 'anomaly' AND format = 1"""
FILES = "SELECT name, content FROM wakewatch.model_files WHERE version = :version"
ADD_FILES = """INSERT INTO wakewatch.model_files (version, name, content)
    VALUES (:version, 'network.keras', :keras), (:version, 'network.onnx', :onnx)"""
SET_FORMAT = "UPDATE wakewatch.models SET format = 2 WHERE version = :version"


def upgrade() -> None:
    connection = op.get_bind()
    for version in connection.scalars(text(MODELS)).all():
        from wakewatch.models.anomaly.network import export  # which loads TensorFlow

        files = {row.name: row.content for row in connection.execute(text(FILES), {"version": version})}
        # The earliest models have one network, and the later ones two.
        names = ["weights.npz"] if "weights.npz" in files else ["weights.0.npz", "weights.1.npz"]
        try:
            networks = [_read_network(files, name) for name in names]
        except MemoryError:  # which says nothing about the model
            raise
        except Exception:
            continue
        converted = export(networks)
        row = {"version": version, "keras": converted.keras_file, "onnx": converted.onnx_file}
        connection.execute(text(ADD_FILES), row)
        connection.execute(text(SET_FORMAT), row)


def _read_network(files: Files, name: str) -> Any:
    from wakewatch.models.anomaly.architecture import Architecture
    from wakewatch.models.anomaly.network import build_network

    layers, old = json.loads(files["model.json"])["layers"], unpack(files[name])
    depth, dense = len(layers["gru"]), len(layers["dense"])
    network = build_network(Architecture(tuple(layers["gru"]), tuple(layers["dense"])))
    for i in range(depth):
        # Keras keeps the three gates side by side, and has a second bias, which format 1 lacks.
        kernel, state = (
            old[f"gru{i}.{part}"].reshape(-1, old[f"gru{i}.bias"].size) for part in ("input", "state")
        )
        bias = old[f"gru{i}.bias"].reshape(1, -1) * [[1], [0]]
        network.get_layer(f"gru_{i}").set_weights([kernel, state, bias])
    network.get_layer("attention_score").set_weights([old[f"attention{depth}.score"]])
    old_names = {
        "attention": f"attention{depth}",
        "steps": f"steps{depth}",
        "classes": f"classes{depth}.{dense}",
    }
    for layer, was in (old_names | {f"dense_{i}": f"dense{depth}.{i}" for i in range(dense)}).items():
        network.get_layer(layer).set_weights([old[f"{was}.input"], old[f"{was}.bias"]])
    return network
