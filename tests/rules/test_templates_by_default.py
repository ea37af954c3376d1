"""A template's parameter is one argument, and only ever data: not the program, not code, not an option."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from edge_agent.protocol.templates import ParamError, Template


def template(line, **param):
    names = re.findall(r"\{([a-z])\}", line)
    return Template(name="t", argv=shlex.split(line), params={name: {"type": "string", **param} for name in names})


AS_CODE = """
{p}
/usr/bin/{p} status
bash -c {x}
bash -lc 'echo {x}'
/bin/BASH -o pipefail -c {x}
bash -c 'eval "$1"' _ {x}
bash -o errexit {s}
bash -s {x}
sh {s}
sh -- {s}
sh /opt/{s}.sh
python3 -c 'print({x})'
python3.11 -Bc {x}
python3 -W ignore {s}
python3 -m {m}
python3 -m timeit {x}
perl -ne {x}
ruby -e {x}
node --eval={x}
node -r fs {s}
deno run {s}
php -r {x}
java -jar {j}
pwsh -Command {x}
powershell.exe Get-Item {x}
pwsh -File {s}
env {p}
env -i A=b {p}
env -S {x}
env -S 'sh -c' {x}
env LD_PRELOAD={x} ls
env {k}=v ls
env A={x} sh -c '$A'
sudo {p}
sudo -u root {p}
sudo --user root -- {p}
sudo -i echo {x}
sudo nice -n 5 timeout 5 sh -c {x}
timeout 5 {p}
timeout -s KILL 5 {p}
nohup {p}
busybox {p}
busybox sh -c {x}
flock /run/l {p}
flock /run/l -c {x}
chroot {d} ls
systemd-run -p ExecStartPre={x} true
xargs {p}
xargs -a {f} sh
watch echo {x}
find /tmp -exec {p} ;
find {d} -exec sh -c 'echo {}' ;
find {d} -exec {} ;
awk {x}
awk -F : {x} /etc/passwd
awk -f {s}
awk '/{x}/' /var/log/syslog
sed {x}
sed -n -e {x} f
sed -i s/a/{x}/ f
sed --expression={x} f
jq --arg a b {x}
ssh host {x}
ssh host ls {x}
ssh -o {x} host true
su -c {x}
su - app -c 'ls {x}'
runuser app -c {x}
runuser -u app -- {p}
docker exec c {x}
docker exec -it -u root c {x}
docker -H unix:///x exec c sh -c {x}
docker compose -f a.yml exec web {x}
docker run --rm {i}
docker run --name n image {x}
docker run --entrypoint sh image /bin/x {x}
docker {x} c
kubectl -n a exec pod -- {x}
ip netns exec n {p}
git -c {x} status
git -c core.pager={x} log
git {x}
git config core.pager {x}
git fetch --upload-pack={x}
psql -c 'select {x}'
mysql -e {x}
sqlite3 a.db {x}
rsync -e {x} a b
tar --to-command={x} -xf a.tar
tar {x} a.tar
/opt/unheard-of-wrapper bash -c {x}
"""

AS_DATA = """
sudo systemctl restart {u}
sudo -n -u {u} systemctl --user status
sudo -uadmin du -sh {d}
timeout {t} du -sh {d}
timeout {t} bash -c 'fixed | text'
nice -n 5 gzip {f}
env LANG={l} date
python3 /opt/job.py {n}
python3 -u /opt/job.py --count={n} -c {m}
python3 -m http.server {p}
bash /opt/backup.sh {d}
bash -eu /opt/backup.sh {d}
java -jar /opt/a.jar {n}
pwsh -NoProfile -File /opt/a.ps1 {n}
bash -c 'df -h && echo done'
awk '{print $1}' {f}
awk -v n={n} '$3 > n' {f}
sed -n 1,10p {f}
sed -e s/a/b/ {f}
jq --arg a {x} .name {f}
find {d} -name {n} -exec ls -l {} +
ssh {h} uptime
docker exec {c} nginx -s reload
docker exec web cat {f}
docker logs --tail {n} {c}
kubectl -n {n} exec {p} -- ls
git -C {d} pull
git branch --list {p}
grep -c python {f}
journalctl -u ssh --since={t}
tar -czf {f} {d}
"""


@pytest.mark.parametrize("line", AS_CODE.strip().splitlines())
def test_templates_by_default_no_parameter_is_program_or_code(line):
    with pytest.raises(ValidationError, match="a parameter may not be"):
        template(line)


@pytest.mark.parametrize("line", AS_DATA.strip().splitlines())
def test_templates_by_default_parameters_as_data_stay_possible(line):
    made = template(line)
    assert made.render(dict.fromkeys(made.params, "v")) == shlex.split(re.sub(r"\{[a-z]\}", "v", line))


@pytest.mark.parametrize("value", ["-D", " -D", "--delete", "-", "+x"])
@pytest.mark.parametrize("line", ["git branch --list {p}", "git branch --list {p}/x"])
def test_templates_by_default_no_value_is_an_option(line, value):
    with pytest.raises(ParamError, match="read as an option"):
        template(line, pattern=".*").render({"p": value})


def test_templates_by_default_a_negative_number_is_no_option_either():
    with pytest.raises(ParamError, match="read as an option"):
        template("kill {n}", type="integer").render({"n": -1})


@pytest.mark.parametrize("line", ["ls -{x}", "ls --{x}", "ls -l{x}", "ls --no-{x}", "ls --{x}=1"])
def test_templates_by_default_no_option_is_made_from_a_value(line):
    with pytest.raises(ValidationError, match="would make an option"):
        template(line)


@pytest.mark.parametrize("param", [{"default": "-D"}, {"type": "choice", "choices": ["a", "-D"]}])
def test_templates_by_default_no_default_or_choice_is_an_option(param):
    with pytest.raises(ValidationError, match="read as an option"):
        template("git branch {x}", **param)


def test_templates_by_default_a_value_reaches_the_program_as_one_argument(tmp_path):
    script = tmp_path / "show.py"
    script.write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    value = f"a b; touch {tmp_path}/marker $(id) `id` {{x}} * 'q' \"q\""
    argv = template(f"{sys.executable} {script} {{x}} --to={{x}}").render({"x": value})
    assert json.loads(subprocess.check_output(argv)) == [value, f"--to={value}"]
    assert not (tmp_path / "marker").exists()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(max_size=12), st.text(max_size=12))
def test_templates_by_default_no_value_changes_the_shape(first, second):
    try:
        argv = template("tool {a}{b} fixed --b={b}").render({"a": first, "b": second})
    except ParamError:
        return
    assert argv == ["tool", first.strip() + second.strip(), "fixed", f"--b={second.strip()}"]
    assert not argv[1].startswith("-")
