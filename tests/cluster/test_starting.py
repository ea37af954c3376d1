"""What stops a process of a cluster from starting, and what it waits for."""

import json
import shutil
import ssl
import subprocess
import sys

import psycopg
import pytest
from django.core.exceptions import ImproperlyConfigured

from lcxl_site import keyfiles
from lcxl_site.cluster import broker, config, startup
from tests.cluster.processes import Cluster
from tests.support.stack import ROOT, eventually

SECRET = "".join(("hunter", "two"))
DATABASE, REDIS = f"postgresql://lcxl:{SECRET}@127.0.0.1/lcxl", f"redis://:{SECRET}@127.0.0.1/0"


@pytest.fixture
def read_urls(monkeypatch):
    def read(database, redis):
        monkeypatch.setenv("LCXL_DATABASE_URL", database)
        monkeypatch.setenv("LCXL_REDIS_URL", redis)
        return config.urls()

    return read


@pytest.fixture
def cluster(postgresql, redis, tmp_path):
    with Cluster(tmp_path, postgresql, redis) as cluster:
        yield cluster


@pytest.mark.parametrize(
    ("database", "redis", "named"),
    [
        (DATABASE, "", "LCXL_REDIS_URL"),
        (" ", REDIS, "LCXL_DATABASE_URL"),
        (REDIS, REDIS, "LCXL_DATABASE_URL"),
        (f"host=127.0.0.1 password={SECRET}", REDIS, "LCXL_DATABASE_URL"),
        (f"postgresql://lcxl:{SECRET}@127.0.0.1", REDIS, "LCXL_DATABASE_URL"),
        (f"postgresql://lcxl:{SECRET}/x@127.0.0.1/lcxl", REDIS, "LCXL_DATABASE_URL"),
        (f"postgresql://lcxl:12/{SECRET}@127.0.0.1/lcxl", REDIS, "LCXL_DATABASE_URL"),
        (f"postgresql://lcxl:x@{SECRET}@127.0.0.1/lcxl", REDIS, "LCXL_DATABASE_URL"),
        (f"postgresql://lcxl:{SECRET}%zz@127.0.0.1/lcxl", REDIS, "LCXL_DATABASE_URL"),
        (f"postgresql://lcxl:{SECRET}/lcxl", REDIS, "LCXL_DATABASE_URL"),
        (f"{DATABASE}?{SECRET}=1", REDIS, "LCXL_DATABASE_URL"),
        (DATABASE, DATABASE, "LCXL_REDIS_URL"),
        (DATABASE, "127.0.0.1:6379", "LCXL_REDIS_URL"),
        (DATABASE, f"redis://:{SECRET}#@127.0.0.1", "LCXL_REDIS_URL"),
        (DATABASE, f"redis://:{SECRET}@127.0.0.1:99999", "LCXL_REDIS_URL"),
        (DATABASE, f"redis://:{SECRET}@127.0.0.1/first", "LCXL_REDIS_URL"),
        (DATABASE, f"redis://127.0.0.1?password={SECRET}", "LCXL_REDIS_URL"),
        (DATABASE, f"{REDIS}?{SECRET}=1", "LCXL_REDIS_URL"),
    ],
)
def test_a_lone_or_malformed_url_is_named_and_not_repeated(read_urls, database, redis, named):
    with pytest.raises(ImproperlyConfigured, match=f"^{named}: ") as refusal:
        read_urls(database, redis)
    assert SECRET not in str(refusal.value)


def test_urls_as_people_type_them_mean_the_same(read_urls):
    typed = read_urls(f" Postgres://lcxl:{SECRET}@127.0.0.1/lcxl/\r\n", f"REDIS://:{SECRET}@127.0.0.1/ ")
    assert typed == read_urls(DATABASE, REDIS)


def test_celery_checks_the_certificate_of_redis():
    checks = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    assert broker._tls("rediss://127.0.0.1/0?ssl_ca_certs=/ca.pem") == checks | {"ssl_ca_certs": "/ca.pem"}


def test_private_endpoints_are_refused_by_default(fresh_manager):
    env = fresh_manager.env | {"LCXL_DATABASE_URL": DATABASE, "LCXL_REDIS_URL": REDIS}
    code = "from lcxl_site import settings; print(str(settings.ALLOW_PRIVATE_ENDPOINTS).lower())"
    assert json.loads(subprocess.check_output([sys.executable, "-c", code], env=env, cwd=ROOT)) is False


@pytest.mark.parametrize("command", ["worker", "beat"])
def test_embedded_mode_has_no_worker_or_beat(fresh_manager, command):
    done = fresh_manager.cli(command)
    assert (done.returncode, f"`lcxl {command}` is for cluster mode" in done.stderr) == (1, True)


def test_a_wrong_password_or_encoding_stops_the_start(cluster):
    server = cluster.postgresql
    wrong = server.url(cluster.database).replace(server.password, SECRET)
    ascii_only = server.url(server.new_database("ENCODING 'SQL_ASCII' TEMPLATE template0"))
    nodes = [cluster.node("worker", LCXL_DATABASE_URL=url).launch() for url in (wrong, ascii_only)]
    for node, cause in zip(nodes, ("password authentication failed", "must be UTF8"), strict=True):
        assert node.process.wait(90) == 1
        assert node.output().startswith("lcxl: LCXL_DATABASE_URL: ")
        assert cause in node.output()
        assert SECRET not in node.output()


def test_a_worker_waits_for_migrations_which_wait_for_their_lock_and_all_need_the_same_keys(cluster):
    cluster.postgresql.stop()
    worker = cluster.node("worker").launch()
    worker.says("Waiting for PostgreSQL")
    cluster.postgresql.start()
    worker.says("Waiting for `lcxl serve` to migrate")
    with psycopg.connect(cluster.postgresql.url(cluster.database), autocommit=True) as other:
        other.execute("SELECT pg_advisory_lock(%s)", [startup.LOCK])
        first = cluster.node("serve").launch()
        eventually(lambda: cluster.query("SELECT count(*) FROM pg_locks WHERE NOT granted") == [(2,)], 90)
        assert cluster.query("SELECT to_regclass('django_migrations')") == [(None,)]
    first.ready()
    worker.ready()

    own, rotated = cluster.base / "own", cluster.base / "rotated"
    strangers = [cluster.node(command, LCXL_DATA_DIR=str(own)).launch() for command in ("serve", "worker")]
    for stranger in strangers:
        assert stranger.process.wait(90) == 1
        assert (
            "not those that this database is used with (django.key, encryption.key, signing.key)" in stranger.output()
        )

    shutil.copytree(cluster.base / "data", rotated)
    lines = [*keyfiles.keys(own, "encryption"), *keyfiles.keys(rotated, "encryption")]
    (rotated / "keys" / "encryption.key").write_text("\n".join(lines))
    assert first.cli("verify-audit", LCXL_DATA_DIR=str(rotated)).returncode == 0
    assert "is used with (encryption.key)" in first.cli("verify-audit").stderr
