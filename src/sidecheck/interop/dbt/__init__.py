"""From the manifest of a dbt project to the lines of a contract."""
