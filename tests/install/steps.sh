# What check_install and check_packages share. Sourcing it enters a new scratch folder.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
checkout=$(cd "$here/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export MILANE_CACHE_DIR=$scratch/cache

fail() { echo "$*" >&2 && exit 1; }

# run_model COMMAND CONSUMER: the library and then the command compile a model and get its answer.
run_model() {
  rm -rf model compiled out.npz
  "$2" || fail "$2 computed a wrong answer"
  "$1" compile model -o compiled --target m4
  "$1" run compiled --inputs in.npz -o out.npz --device cpu
  "$2" out.npz || fail "$1 computed a wrong answer"
}

# use_prefix CMAKE PREFIX [CMAKE-ARG...]: builds the consumer against PREFIX, and runs both.
use_prefix() {
  rm -rf consumer
  "$1" -S "$here/consumer" -B consumer -Dmilane_ROOT="$2" "${@:3}"
  grep -qF "milane_DIR:PATH=$2/" consumer/CMakeCache.txt || fail "CMake found another milane than $2"
  "$1" --build consumer
  for program in consumer dynamic host; do run_model "$2/bin/milane" consumer/$program; done
}
