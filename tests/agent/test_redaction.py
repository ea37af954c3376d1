import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent.redaction import MASK, Redactor

# Every secret here is made of these letters, which nothing around it uses.
SECRET = "QZ7" * 4
LONG = "QZ7J" * 16
LITERAL = "JQ7 ZZ-" + "QJ"
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
BODY = f"{LONG}\n{LONG}\nQZ=="

# `§` is where the secret goes, and where the mask must be.
NAMED = [
    "DB_PASSWORD=§",
    "export API_KEY='§' && make",
    "KEY=§",
    "NO_REPLY_PASSWORD=§",
    "AWS_SECRET_ACCESS_KEY = §",
    "SECRET_KEY_BASE=§",
    "MYSQL_PWD=§ mysqldump db",
    "level=info token=§ user=a",
    "Server=db;Pwd=§",
    "A=1\0GITHUB_TOKEN=§\0B=2",
    "İ ü password=§ ok",
    "\x1b[01;31mpassword\x1b[m\x1b[K=§",
    "/etc/app.env:3:DB_PASS=§",
    "  password: § # note",
    "client-key-data: §",
    '{"user":"a","clientSecret":"§","n":1}',
    '{\\"password\\":\\"§\\",\\"n\\":1}',
    "{'api_key': '§'}",
    '["A=1","TOKEN=§","B=2"]',
    '["app", "--password", "§"]',
    "'password' => '§',",
    "define('DB_PASSWORD', '§');",
    "<password>§</password>",
    "a:\n  password: |\n    §\n\n    §\n  user: a",
    "- name: DB_PASSWORD\n  value: §",
    "requirepass §",
    "machine example.com login a password §",
    "app --password § --verbose",
    "app --token=§ --verbose",
    "app\0--api-key\0§\0--verbose",
    "mysql -uroot -p§ -P3306 db",
    "curl -su admin:§ https://example.com",
    "curl --user 'admin:§' https://example.com",
    "sshpass -p § ssh -p 22 host",
    "redis-cli -a § ping",
    "docker login -u a -p § example.com",
    "create user a identified by §",
    "postgres://app:§@db:5432/app",
    "https://a:§@example.com/@b/c;https://d:§@example.com",
    "redis://:§@cache/0 a@example.com",
    "https://example.com/a?access_token=§&page=2",
    "Authorization: Bearer §",
    "curl -H 'authorization: Basic §' https://example.com",
    '{"Authorization": "§"}',
    "X-Api-Key: §",
    "Cookie: §",
]
SHAPED = [
    "gh" + "p_" + LONG[:36],
    "github_" + "pat_" + LONG,
    "gl" + "pat-" + LONG[:20],
    "sk" + "-ant-api03-" + LONG,
    "sk" + "_live_" + LONG[:24],
    "xox" + "b-" + LONG[:30],
    "AK" + "IA" + LONG[:16],
    "AI" + "za" + LONG[:35],
    "lcxl_" + "api_" + LONG[:40] + "-_Q",
    "lcxl_" + "enr_" + LONG[:43],
    "ey" + f"J{LONG[:17]}.ey" + f"J{LONG[:30]}.{LONG[:43]}",
    "$6" + f"${SECRET}${LONG}",
    "$y" + f"$j9T${SECRET}${LONG[:43]}",
    "$2b" + f"$12${LONG[:53]}",
    f"{BEGIN}\n{BODY}\n{END}",
    f"{BEGIN}\r\nProc-Type: 4,ENCRYPTED\r\n\r\n{LONG}\r\n{END}",
    f"{BEGIN}\\n{LONG}\\n{END}",
    f"Private-Lines: 2\n{BODY}\nPrivate-MAC: ",
    LITERAL,
]
HARMLESS = [
    "sha256:" + "9f86d081884c7d65" * 4,
    "commit " + "a94a8fe5cc" * 4,
    "id=123e4567-e89b-12d3-a456-426614174000 key=123e4567-e89b-12d3-a456-426614174000",
    "act_Zk3Jx9_aB-cD4eF5gH6iJ7",
    "PWD=/home/x OLDPWD=/tmp KEY_FILE=/etc/k PASSWORD_FILE=/run/secrets/db SSH_KEY=/root/.ssh/id_ed25519",
    "max_tokens=5 token_count=12345 sort_key=name key=value",
    "mkdir -p dir; ssh -p 22 host; mysql -P3306 -p db; docker run -u 1000:1000 -p 80:80 mongo",
    "Failed password for root from 192.0.2.1 port 22",
    "passwd: password updated successfully",
    "/etc/passwd:root:x:0:0:root:/root:/bin/bash",
    "PasswordAuthentication no",
    "a ALL=(ALL) NOPASSWD: ALL",
    "proxy_pass http://127.0.0.1:8000;",
    "--- PASS: TestThing",
    'password: null\n"token": "", PASSWORD=${DB_PASSWORD}',
    "app --password-stdin --no-password db --key /etc/tls.key",
    "https://example.com:8443/@a/b ssh://git@example.com/a.git http://localhost:80,a@example.com",
    "/var/lib/task-management-Service-2024-archive/disk-0123456789abcdef0123456789",
    "-----BEGIN CERTIFICATE-----\n" + "MIIB" * 16 + "\n-----END CERTIFICATE-----",
    "ssh-ed25519 " + "AAAAC3Nz" * 8 + " a@host",
    "awk '{print $1$2}' costs $5",
    "Password: ",
]

redactor = Redactor([LITERAL])
SECRETS = [case.replace("§", f"a={SECRET}" if "Cookie" in case else SECRET) for case in NAMED] + SHAPED


def streamed(chunks, pauses=False):
    stream = redactor.stream()
    return "".join(stream.feed(chunk) + (stream.idle() if pauses else "") for chunk in chunks) + stream.close()


def pieces(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


@pytest.mark.parametrize(("case", "text"), list(zip(NAMED, SECRETS, strict=False)), ids=NAMED)
def test_a_named_secret_is_hidden_and_nothing_else(case, text):
    assert redactor.text(f"before\n{text}\nafter\n") == f"before\n{case.replace('§', MASK)}\nafter\n"


@pytest.mark.parametrize("secret", SHAPED, ids=range(len(SHAPED)))
@pytest.mark.parametrize("around", ["got § here", "a:§:1", '"a\\n§"', "\x1b[32m§\x1b[0m"])
def test_a_secret_is_known_by_its_shape(secret, around):
    assert redactor.text(around.replace("§", secret)) == around.replace("§", MASK)


@pytest.mark.parametrize(
    "text",
    [
        'password="Q \\" Z"',
        "password='Q Z",
        "PASSPHRASE=Q Z J",
        "password: Q Z J",
        "password=Q&Z;J,Q'Z",
        "https://a:Q@Z/J#Q@example.com/",
        "https://a:Q'Z@example.com/",
        "password=" * 3 + "Q",
    ],
)
def test_an_awkward_password_is_hidden_whole(text):
    assert not set("QZJ") & set(redactor.text(text))


@pytest.mark.parametrize("text", HARMLESS)
def test_what_is_no_secret_stays(text):
    assert redactor.text(text) == text
    assert streamed(text, pauses=True) == text


@pytest.mark.parametrize("text", SECRETS, ids=range(len(SECRETS)))
def test_one_character_at_a_time_gives_the_same(text):
    assert streamed(text) == streamed(text, pauses=True) == redactor.text(text)


@pytest.mark.parametrize("text", SECRETS, ids=range(len(SECRETS)))
def test_redacting_twice_changes_nothing(text):
    once = redactor.text(text)
    assert redactor.text(once) == once


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(SECRETS + HARMLESS), st.sampled_from(["\n", "\r\n", " ", "\r", "\0"])), max_size=6
    ),
    st.lists(st.tuples(st.integers(1, 60), st.booleans()), min_size=1, max_size=20),
)
def test_any_chunking_hides_what_the_whole_text_hides(parts, steps):
    text = "".join(part + gap for part, gap in parts)
    stream, shown, at = redactor.stream(), "", 0
    while at < len(text):
        for size, pause in steps:
            shown += stream.feed(text[at : at + size]) + (stream.idle() if pause else "")
            at += size
    assert (shown + stream.close()).replace(MASK, "") == redactor.text(text).replace(MASK, "")


@pytest.mark.parametrize("size", [1000, 4097, 65_536])
def test_secrets_in_an_endless_line_are_hidden(size):
    text = "".join(
        f"{'.' * (at * 37 % 900)} {secret} " for at in range(20) for secret in [*SHAPED[:14], "token=" + LONG]
    )
    assert streamed(pieces(text, size)) == redactor.text(text)
    assert "QZ" not in redactor.text(text)


@pytest.mark.parametrize("start", ["", "password=", 'token: "', BEGIN, "ey" + "J", "password: |\n  "])
@pytest.mark.parametrize("filler", ["Q", "\0"])
def test_an_endless_line_takes_bounded_memory(start, filler):
    stream = redactor.stream()
    shown = stream.feed(start) + "".join(stream.feed(filler * 50_000) for _ in range(20))
    assert len(stream._lines._text) + len(stream._keys._held) < 130_000
    if start and filler == "Q":
        assert "Q" not in shown + stream.feed("Q\n") + stream.close()


def test_a_key_with_no_end_is_hidden_but_does_not_hide_all_that_follows():
    assert redactor.text(f"a\n{BEGIN}\n{BODY}") == f"a\n{MASK}"
    text = f"{BEGIN}\n{BODY}\n" + f"line token={SECRET}\n" * 300 + "last\n"
    assert "QZ" not in redactor.text(text)
    assert redactor.text(text).endswith("last\n")
    assert streamed(pieces(text, 100)) == redactor.text(text)


@pytest.mark.parametrize("text", ["Continue? [y/N] ", "Password: ", " 45% [#####     ]", "....", "working", "ready"])
def test_a_prompt_or_progress_bar_shows_during_a_pause(text):
    stream = redactor.stream()
    assert stream.feed(text) + stream.idle() == text
    assert stream.close() == ""


def test_a_whole_line_is_not_held_back():
    assert redactor.stream().feed("one\ntwo\rthr") == "one\ntwo\r"


def test_literal_secrets_may_be_long_or_have_lines():
    long = "".join(f"Q{number}" for number in range(900))
    assert Redactor([long, "JJJ\nZZZ\n", ""]).text(f"a {long} b JJJ\r\nZZZ") == f"a {MASK} b {MASK}\r\n{MASK}"


@pytest.mark.parametrize(
    ("argv", "shown"),
    [
        (["app", "--password", "Q Z'J", "--port", "1"], "app --password § --port 1"),
        (["app", "--password=Q Z\nJ", "next"], "app --password=§ next"),
        (["app", "--password", '"Q', "next"], "app --password § next"),
        (["mysql", "-pQ Z", "db"], "mysql -p§ db"),
        (["curl", "-H", "Authorization: Bearer QZ", "url"], "curl -H Authorization:§ url"),
        (["sh", "-c", "mysql -pQZ db"], "sh -c mysql -p§ db"),
        (["app", f"{BEGIN}\n{BODY}\n{END}", LITERAL, "a b"], "app § § a b"),
    ],
)
def test_a_command_line_is_redacted_by_its_arguments(argv, shown):
    assert redactor.command_line(argv) == shown.replace("§", MASK)


def test_it_needs_only_the_standard_library():
    root = Path(__file__).parents[2]
    code = f"import sys; sys.path.append({str(root)!r}); from edge_agent.redaction import Redactor; "
    code += "print(Redactor().text('token=QZ'))"
    assert subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True) == f"token={MASK}\n"
