# Sourced by the other scripts. `prepare_environment FILE` makes .venv with FILE's pinned packages.

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
venv="$root/.venv"
# Otherwise each of Tocsin's many processes would compile its modules again.
unset PYTHONDONTWRITEBYTECODE

find_python() {
    for candidate in ${PYTHON:-} python3 python3.13 python3.12 python3.11 python; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "Tocsin needs Python 3.11 or later. Install it, or set PYTHON to its path." >&2
    return 1
}

prepare_environment() {
    # The path is part of the stamp, because a moved or copied .venv still points at the old one.
    wanted="$root $(cat "$root/$1" "$root/pyproject.toml" | cksum)"
    stamp="$venv/$1.stamp"
    if [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && "$venv/bin/python" -c '' 2>/dev/null; then
        return
    fi

    if [ "$(cat "$venv/home" 2>/dev/null)" != "$root" ] || ! "$venv/bin/python" -c '' 2>/dev/null; then
        python=$(find_python)
        "$python" -m venv --clear "$venv" >&2
        echo "$root" >"$venv/home"
    fi
    echo "Installing Python packages in $venv" >&2
    "$venv/bin/python" -m pip install --quiet --requirement "$root/$1" >&2
    "$venv/bin/python" -m pip install --quiet --no-deps --editable "$root" >&2
    echo "$wanted" >"$stamp"
}
