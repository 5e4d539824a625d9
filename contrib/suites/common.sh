# shellcheck shell=bash
# Shared by the suites. A suite prints "PASS: name", "FAIL: name" or "SKIP: name (why)" for each test, with
# details indented, and exits non-zero if anything failed.

set -uo pipefail
# shellcheck source=contrib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
cd "$top" || exit

# The tests must not depend on the caller's Open MPI settings, or find another installation of ferry.
unset "${!OMPI_MCA_@}" "${!PMIX_MCA_@}" MAKEFLAGS
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_oob_tcp_if_include=lo

suite_failed=false
trap '(($? == 0)) && ! $suite_failed || exit 1' EXIT

# Words put before every build step and runner, to run them in another Debian root.
inside=()

need() {
    contrib/packages "$@" || exit
}

# check NAME COMMAND...: one test, which passes if the command succeeds.
check() {
    local name=$1 output
    shift
    if output=$("$@" 2>&1); then
        echo "PASS: $name"
    else
        echo "FAIL: $name"
        tail -n 200 <<<"$output" | sed 's/^/    /'
        suite_failed=true
        return 1
    fi
}

# runner LABEL COMMAND...: a command that reports its own tests. They get the label, and the command fails
# if it dies, reports nothing, or hangs for $time_limit seconds.
runner() {
    local label=$1
    shift
    { timeout --foreground -k 10 "${time_limit:-1500}" "$@" 2>&1; printf '\nrunner-status %s\n' $?; } |
        label_results "$label" || suite_failed=true
}

label_results() {
    local line results=0 failures=0 status=unknown
    while IFS= read -r line; do
        case $line in
        'runner-status '*) status=${line#* } ;;
        PASS:\ * | SKIP:\ * | FAIL:\ *)
            results=$((results + 1))
            [[ $line != FAIL:* ]] || failures=$((failures + 1))
            echo "${line%%: *}: $1: ${line#*: }"
            ;;
        ?*) printf '%s\n' "$line" ;;
        esac
    done
    ((failures == 0)) || return 1
    [[ $status == 0 ]] && ((results > 0)) && return
    echo "FAIL: $1: ended with status $status after $results tests"
    return 1
}

# build NAME "TARGET..." [CONFIGURE-OPTION...]: brings build-check/NAME up to date, and makes it $FERRY_BUILD.
build() {
    local folder=$top/build-check/$1 target targets
    read -ra targets <<<"$2"
    shift 2
    export FERRY_BUILD=$folder
    mkdir -p "$folder"
    [[ -x configure ]] || ./autogen.sh || return
    if [[ ! -f $folder/Makefile ]]; then
        "${inside[@]}" env -C "$folder" "$top/configure" --enable-werror --prefix="$folder/prefix" "$@" || return
    fi
    # One at a time: `install` starts a make of its own, which would race the others for the same objects.
    for target in "${targets[@]}"; do
        "${inside[@]}" make -C "$folder" -s -j"$(nproc)" LIBTOOLFLAGS=--silent "$target" || return
    done
}

# Like build, for a suite that cannot go on without it.
must_build() {
    local result
    result=$(check "build $1 ($2)" build "$@") || { echo "$result" && exit 1; }
    export FERRY_BUILD=$top/build-check/$1
}

# The optimised build that users get, shared by most suites.
build_main() {
    need build dat test
    must_build main "install test-programs"
}

# build_sanitized address|thread "TARGET..."
build_sanitized() {
    need build dat test
    must_build "$1" "$2" --enable-sanitizer="$1" CFLAGS="-O1 -g1"
}

make_tests() {
    runner "$1" make -C "$FERRY_BUILD" -s --no-print-directory "${@:2}"
}

# Builds for the Open MPI of another Debian release, in its root, which becomes $root.
build_in_root() {
    need build
    [[ -x configure ]] || quietly ./autogen.sh || exit
    # shellcheck disable=SC2034 # for the caller
    root=$(contrib/lab/root "$1") || exit
    inside=(contrib/lab/root "$1")
    must_build "$1" "$2" CFLAGS="-O2"
}
