"""The tests' settings, with cluster mode's database. on_postgresql.py starts the server and fills in its address."""

from lcxl_site.cluster import config
from tests.settings import *  # noqa: F403

DATABASES = {"default": config.database(config.database_url("postgresql://lcxl@127.0.0.1/postgres"))}
DATABASES["default"]["OPTIONS"]["pool"]["max_size"] = 50  # Every caller in a race is to be in the database at once.
