# Sourced by the other scripts: checks Python and Java, and keeps virtual environments up to date.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=${PYTHON:-python3}

fail() {
  printf '%s\n' "$@" >&2
  exit 2
}

java_install_command() {
  if command -v apt-get >/dev/null; then
    local release=17
    apt-cache show openjdk-21-jre-headless >/dev/null 2>&1 && release=21
    echo "sudo apt-get update && sudo apt-get install -y openjdk-$release-jre-headless"
  elif command -v dnf >/dev/null; then
    echo "sudo dnf install -y java-21-openjdk-headless"
  elif command -v brew >/dev/null; then
    echo "brew install --cask temurin@21"
  else
    echo "conda install -c conda-forge openjdk=21"
  fi
}

# Spark takes JAVA_HOME over PATH, so the check does too.
java_version=$("${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1 | sed -nE 's/.* version "(1\.)?([0-9]+).*/\2/p' || true)
if [ "${java_version:-0}" -lt 17 ]; then
  fail "Spark needs Java 17 or later, and found ${java_version:-none}${JAVA_HOME:+ in JAVA_HOME}. Install it with:" \
    "  $(java_install_command)"
fi
is_recent() {
  "$1" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null
}
is_recent "$python" ||
  fail "recevalspark needs Python 3.15 or later. Name one, as in: PYTHON=python3.15 $0"

# environment NAME PIP_ARGUMENT...: makes $root/NAME hold these packages. If UV names
# the uv program, that installs them, which is much quicker than pip.
environment() {
  local folder=$root/$1 stamp
  shift
  stamp=$folder/.installed-$( (echo "$@" && cat "$root/pyproject.toml") | cksum | cut -d' ' -f1)
  [ -e "$stamp" ] && return
  echo "Installing packages into $folder ..." >&2
  [ -x "$folder/bin/pip" ] && is_recent "$folder/bin/python" || "$python" -m venv --clear "$folder" ||
    fail "Python's venv module is missing. On Debian or Ubuntu: sudo apt-get install -y python3.15-venv"
  if [ -n "${UV:-}" ]; then
    "$UV" pip install --quiet --python "$folder/bin/python" "$@"
  else
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
  fi
  touch "$stamp"
}
