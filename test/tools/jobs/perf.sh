# shellcheck shell=bash disable=SC2154 # test/mpi/launch.sh sets the variables
# ferry_perf on a host. Nothing here depends on the figures.
# shellcheck source=test/tools/common.sh
. "$top/test/tools/common.sh"

brief=("$ferry_perf" --seconds 0.001)

job perf-table --on host --ompi5 host --ranks 3 --once '^send +8 .* shm$' --once '^get +2097152 .* shm$' \
    --once '^fetch_add +8 ' -- "${brief[@]}" --factor 64

prints_json() {
    launch -- "${brief[@]}" --json --alloc-mem --operations ' Put, send,' --sizes 0:1K --factor 16
    expect_json "[(r['operation'], r['bytes']) for r in doc['results']] == [
        (name, size) for name in ('send', 'put') for size in (0, 1, 16, 256, 1024)]"
    expect_json "all(r['latency_us'] > 0 and r['messages_per_second'] > 0 for r in doc['results'])"
}
job perf-json --on host --run prints_json

job perf-not-over-ferry --on host --mca btl ^ferry,tcp --once '^send,8,.*,other$' --once 'ferry carried none' -- \
    "${brief[@]}" --csv --operations send --sizes 8

notices_wrong_bytes() {
    local spoiled=$build/test/tools/spoiled_perf
    launch --fails --once 'WRONG DATA: a put of 64 bytes' -- "$spoiled" --operations put --sizes 64
    launch --fails --ranks 3 --once '^[^,]*:0,[^,]*:2,corrupt,' --once '^[^,]*:0,[^,]*:1,(ok|slow),' -- \
        "$spoiled" --by-rank --csv --timeout 120
}
job perf-wrong-bytes --on host --run notices_wrong_bytes

refuses_wrong_arguments() {
    launch --fails --once 'ferry_perf: --sizes takes .*"64k:8"' -- "$ferry_perf" --sizes 64k:8
    launch --fails --once 'ferry_perf: --operations takes .*"sned"' -- "$ferry_perf" --operations sned
    launch --fails --ranks 1 --once 'ferry_perf: needs two ranks' -- "$ferry_perf"
    capture 0 "$ferry_perf" --help
    expect '^usage'
}
job perf-arguments --on host --run refuses_wrong_arguments

tries_every_pair() {
    launch --ranks 4 -- "$ferry_perf" --by-rank --json --timeout 120
    expect_json "len({(p['from'], p['to']) for p in doc['pairs'] if p['path'] == 'shm'}) == 6"
}
job perf-pairs --on host --ompi5 host --run tries_every_pair
