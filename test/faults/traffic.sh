# shellcheck shell=bash disable=SC2154 # test/mpi/launch.sh sets the variables
# Starts, watches and ends the traffic program. Scenarios wait for what they need to see and never for a
# guessed time, so that a slow machine only makes them slow.

# A job's own output is held back until it ends. This descriptor is not.
[[ -v live ]] || exec {live}>&2

step() {
    echo "== $*"
    echo "    $SECONDS s: $*" >&"$live"
}

# start_traffic [LAUNCH-OPTION...] -- [WRAPPER...]: returns when the job has finished its first round.
start_traffic() {
    SECONDS=0
    trap end_scenario EXIT
    launch --mca btl_ferry_ib_timeout 15 --mca btl_ferry_link_timeout 2 "$@" \
        "$build/test/faults/traffic" "$scratch" "${traffic_options[@]}" &
    launcher=$!
    await "the first round" test -e "$scratch/progress"
    read -r _ first_pid second_pid <"$scratch/progress"
}

# Leaves the guests as the next scenario expects them.
end_scenario() {
    if kill -0 "$launcher" 2>/dev/null; then
        touch "$scratch/stop"
        [[ ! -v first_pid ]] || kill -9 "$first_pid" || true
        wait "$launcher" || true
    fi
    [[ $place == *2 ]] || return 0
    lab-rail restore 0 1
    [[ ! -v lossy ]] || lab-rail loss 0 0 1
}

# await WHAT COMMAND...
await() {
    local what=$1 deadline=$((SECONDS + ${forced_timeout:-180}))
    shift
    until "$@"; do
        kill -0 "$launcher" 2>/dev/null || fail "the job ended before $what"
        ((SECONDS < deadline)) || fail "gave up waiting for $what"
        sleep 0.1
    done
}

# has_reached FILE NUMBER: the file begins with at least that number.
has_reached() {
    local value
    read -r value _ <"$1"
    ((value >= $2))
}

# await_growth WHAT FILE AMOUNT
await_growth() {
    local value
    read -r value _ <"$2"
    await "$1" has_reached "$2" $((value + $3))
}

await_rounds() {
    await_growth "$1 more rounds" "$scratch/progress" "$1"
}

# The kernel's count, not ferry's. Connecting and probing come nowhere near this amount.
await_traffic_on() {
    await_growth "traffic on rail $1" "/sys/class/net/eth$1/statistics/rx_bytes" 500000
}

set_loss() {
    lossy=true
    lab-rail loss "$@"
}

finish_traffic() {
    touch "$scratch/stop"
    wait "$launcher"
    expect '^traffic: done'
    step "$(grep '^traffic: done' "$output")"
}

# Prints the resident KiB and the descriptors of both ranks together.
footprint() {
    local on_second=(sh -c)
    [[ $place != *2 ]] || on_second=(ssh host2)
    {
        sh -c "grep VmRSS /proc/$first_pid/status; ls /proc/$first_pid/fd"
        "${on_second[@]}" "grep VmRSS /proc/$second_pid/status; ls /proc/$second_pid/fd"
    } | awk '/VmRSS/ { kib += $2; next } { descriptors++ } END { print kib, descriptors }'
}

# expect_flat "KIB DESCRIPTORS": the allocator may wander a little, and a connection may be under way.
expect_flat() {
    local before after
    read -ra before <<<"$1"
    read -ra after < <(footprint)
    step "memory ${before[0]} -> ${after[0]} KiB, descriptors ${before[1]} -> ${after[1]}"
    ((after[0] <= before[0] + 8192)) || fail "memory has grown"
    ((after[1] <= before[1] + 2)) || fail "descriptors have leaked"
}

# flap RAIL: cuts it while it is busy, sees the job go on without it, and then sees it used again.
flap() {
    await_traffic_on "$1"
    lab-rail cut "$1"
    await_rounds 2
    lab-rail restore "$1"
    await_traffic_on "$1"
}
