# Runs a command with none of the user's LCXL settings, and with throwaway default data folders.
set -eu

# Without cached bytecode, each of the hundreds of processes that the tests start would compile the project anew.
unset PYTHONDONTWRITEBYTECODE DJANGO_SETTINGS_MODULE $(env | sed -n 's/^\(LCXL_[A-Z0-9_]*\)=.*/\1/p')
XDG_DATA_HOME=$(mktemp -d)
export XDG_DATA_HOME
trap 'rm -rf "$XDG_DATA_HOME"' EXIT
trap 'exit 130' HUP INT TERM
"$@"
