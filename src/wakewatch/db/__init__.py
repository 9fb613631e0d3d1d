"""PostGIS: connections, migrations, bulk transfer and the embedded server."""
