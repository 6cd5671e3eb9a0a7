from warehouse import database  # noqa: F401
