#!/usr/bin/env bash
# Runs onnxvet from this checkout, first setting up and building whatever is missing.
#
#   ./onnxvet.sh optimize IN OUT   or any other command of the program
#   ./onnxvet.sh test              build everything and run the tests
#   ./onnxvet.sh build             build everything
#   ./onnxvet.sh exec COMMAND...   run a command with the environment's tools on PATH
#
# The conda-forge environment goes into .env/. ONNXVET_ENV names an existing one to use instead.
set -euo pipefail

root=$(cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")" && pwd)
environment=$(realpath -m "${ONNXVET_ENV:-$root/.env}")
build=$root/build/release

say() { echo "onnxvet.sh: $*" >&2; }

die() {
  say "$@"
  exit 2
}

create_with_rattler() {
  local venv=$root/build/rattler
  command -v python3 >/dev/null || die "set-up needs micromamba, mamba, conda or python3"
  python3 -m venv "$venv" || die "python3 cannot make a venv; install python3-venv or micromamba"
  "$venv/bin/pip" install --quiet "py-rattler>=0.15" pyyaml
  "$venv/bin/python" "$root/python/backend/conda_environment.py" "$environment"
}

create_environment() {
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$environment" --file "$root/environment.yml"
  elif command -v mamba >/dev/null; then
    mamba env create --yes --quiet --prefix "$environment" --file "$root/environment.yml"
  elif command -v conda >/dev/null; then
    conda env create --quiet --prefix "$environment" --file "$root/environment.yml"
  else
    create_with_rattler
  fi
}

ensure_environment() {
  if [[ -n ${ONNXVET_ENV:-} ]]; then
    [[ -x $environment/bin/cmake ]] || die "ONNXVET_ENV=$ONNXVET_ENV is no environment made from environment.yml"
    return
  fi
  # Written last, so an interrupted set-up starts again. It holds the path because an environment cannot move.
  local stamp=$environment/created-from wanted
  wanted=$(echo "$environment" && cat "$root/environment.yml")
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
  say "creating the environment in $environment (once; a few minutes)"
  rm -rf "$root/.env" "$build"
  create_environment >&2
  echo "$wanted" >"$stamp"
}

# Adds what conda-forge lacks: ONNX's newest C++ library, and the Python packages and data that the tests need.
complete_environment() {
  local stamp=$environment/completed-from python=$environment/bin/python wanted
  wanted=$(cat "$root/requirements.txt")
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
  say "building ONNX's library in $environment (once; a few minutes)"
  "$python" "$root/python/backend/libonnx.py" "$environment"
  "$python" -m pip install --quiet --root-user-action=ignore -r "$root/requirements.txt" >&2
  "$python" "$root/scripts/write_node_tests.py"
  echo "$wanted" >"$stamp"
}

activate() {
  export PATH=$environment/bin:$PATH CMAKE_PREFIX_PATH=$environment ONNXVET_ENV=$environment
  export CC=$environment/bin/x86_64-conda-linux-gnu-gcc CXX=$environment/bin/x86_64-conda-linux-gnu-g++
}

# Builds the targets given, or all. Says nothing if they are up to date.
build() {
  if [[ ! -f $build/build.ninja ]]; then
    say "building (once; up to ten minutes on two cores)"
    cmake -S "$root" --preset release >&2
  fi
  ninja -C "$build" "$@" | sed -u -E '/^ninja: (Entering|no work)|Re-checking globbed/d' >&2
}

# One call at a time sets up or builds. The subshell keeps the lock and the build tools away from the program.
prepare() (
  mkdir -p "$root/build"
  exec 9>"$root/build/lock"
  flock 9
  ensure_environment
  complete_environment
  activate
  "$@"
)

[[ $(uname -sm) == "Linux x86_64" ]] || die "onnxvet runs on Linux x86-64, or on Windows through WSL"

case ${1:-} in
  build)
    prepare build "${@:2}"
    ;;
  test)
    prepare build
    activate
    cd "$root"
    status=0
    ctest --preset release --parallel "$(nproc)" || status=1
    python -m pytest --numprocesses "$(nproc)" "${@:2}" || status=1
    exit $status
    ;;
  exec)
    prepare true
    activate
    exec "${@:2}"
    ;;
  *)
    prepare build onnxvet
    exec "$build/bin/onnxvet" "$@"
    ;;
esac
