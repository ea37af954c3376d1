# Installs what is missing of a list where it can (as root, with apt), and otherwise names it: system-packages.sh [LIST]
set -eu

list=${1:-scripts/system-packages.txt}

missing() {
    grep -v '^#' "$list" | while read -r package probe; do
        sh -c "$probe" </dev/null >/dev/null 2>&1 || printf ' %s' "$package"
    done
}

packages=$(missing)
if [ -n "$packages" ] && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    echo "Installing system packages:$packages"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $packages
    packages=$(missing)
fi
if [ -n "$packages" ]; then
    echo "Some tests or benchmarks will fail until these are installed. On Debian: sudo apt-get install$packages" >&2
    [ "${CI:-}" != true ]
fi
