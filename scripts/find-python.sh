# Prints the name of a Python that can make the project's virtual environment, or says why there is none.
set -eu

if [ -n "${PYTHON:-}" ]; then set -- "$PYTHON"; else set -- python3 python3.13 python3.12 python3.11 python; fi
lack="LCXL Manager needs Python 3.11 or newer, and $("$1" -V 2>/dev/null || echo none) was found."
lack="$lack Install it, or name it, as in: make run PYTHON=/path/to/python3.11"
for python; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue
    "$python" -c 'import ensurepip, venv' 2>/dev/null && echo "$python" && exit
    lack="$python lacks its venv module. On Debian and Ubuntu: apt install ${python##*/}-venv"
done
echo "$lack" >&2
exit 1
