# shellcheck shell=bash disable=SC2034,SC2154 # variables are shared with test/mpi/launch.sh
# For the tools' jobs, on the host and in the lab.

ferry_info=$prefix/bin/ferry_info
ferry_perf=$prefix/bin/ferry_perf

# info STATUS [NAME=VALUE...] COMMAND...: runs it out of reach of the caller's own parameter file.
info() {
    capture "$1" env "HOME=$scratch" "${@:2}"
}

# expect_json EXPRESSION: the output is one JSON document, `doc`, for which the Python expression is true.
expect_json() {
    python3 -c "import json, sys; doc = json.load(open(sys.argv[1], encoding='utf-8')); assert $1" "$output" ||
        fail "the output is not JSON for which this holds: $1"
}
