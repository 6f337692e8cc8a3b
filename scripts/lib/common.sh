# shellcheck shell=bash
# Shared by the scripts: installing what is missing, and building.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
venv=$root/.cache/venv

say() { printf '%s\n' "$*" >&2; }

# die STATUS MESSAGE
die() {
  say "${0##*/}: $2"
  exit "$1"
}

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

# Installs those of the named Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian, so these packages are assumed present: $*"
    return
  fi
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  say "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

need_toolchain() {
  local packages
  mapfile -t packages <"$root/cmake/packages.txt"
  need_packages "${packages[@]}" ninja-build ccache mold
}

need_test_toolchain() {
  need_toolchain
  need_packages libgtest-dev libgmock-dev default-jdk-headless postgresql openssl git
}

# Makes $venv hold what tests/requirements.txt lists.
need_python() {
  cmp -s "$root/tests/requirements.txt" "$venv/requirements.txt" && return
  need_packages python3-venv
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$root/tests/requirements.txt" >&2
  cp "$root/tests/requirements.txt" "$venv/"
}

# build PRESET TARGET...
build() {
  local preset=$1
  shift
  (cd "$root" && cmake --preset "$preset" --log-level=WARNING >/dev/null &&
    cmake --build --preset "$preset" --parallel "$(nproc)" --target "$@") >&2
}

# run_harness FILE ARGUMENT...: builds all, and becomes that Python program in tests/.
run_harness() {
  need_python
  if [[ ${2:-} != @(-h|--help) ]]; then
    need_test_toolchain
    build release all
  fi
  PYTHONPATH=$root/tests exec "$venv/bin/python" -u "$root/tests/$1" "${@:2}"
}

# listening HOST PORT
listening() { (exec 3<>"/dev/tcp/$1/$2") 2>/dev/null; }

# Prints the first port from $1 up, in steps of two, that is free along with the next one.
free_port() {
  local port=$1
  while listening 127.0.0.1 "$port" || listening 127.0.0.1 $((port + 1)); do port=$((port + 2)); done
  echo "$port"
}
