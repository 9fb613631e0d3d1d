"""A stored model that cannot be loaded says why, and never scores with what is left of it."""

import pickle

import pytest

from wakewatch.store.models import UnusableModelError, load_model
from wakewatch.store.session import connect

FILES = "wakewatch.model_files"
DAMAGE = [
    (1, "UPDATE wakewatch.models SET format = 0", "is in format 0"),
    (2, "UPDATE wakewatch.models SET format = 2", "is in format 2"),
    (1, f"DELETE FROM {FILES}", "has no files"),
    (1, f"DELETE FROM {FILES} WHERE name = 'network.onnx'", "network.onnx"),
    (1, f"DELETE FROM {FILES} WHERE name = 'lanes.npz'", "lanes.npz"),
    (1, f"UPDATE {FILES} SET content = substr(content, 1, 999) WHERE name = 'network.onnx'", "damaged"),
    (2, f"UPDATE {FILES} SET content = '' WHERE name = 'model.json'", "damaged"),
    (2, f"DELETE FROM {FILES} WHERE name = '3.0.ubj'", "3.0.ubj"),
    (2, f"UPDATE {FILES} SET content = substr(content, 1, 999) WHERE name = '3.0.ubj'", "3.0.ubj is cut"),
]


@pytest.fixture
def template(trained):
    return "trained"


def test_each_kind_of_damage_is_named_even_if_the_model_was_loaded_before(settings):
    with connect(settings) as connection:
        for version, damage, cause in DAMAGE:
            detector = "anomaly" if version == 1 else "imitation"
            load_model(connection, detector, version)
            with connection.begin() as trial:
                connection.exec_driver_sql(damage)
                with pytest.raises(
                    UnusableModelError, match=f"^Model {version} .*{cause}.*`wakewatch train`"
                ) as caught:
                    load_model(connection, detector, version)
                trial.rollback()

    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)  # as from a Dask worker
