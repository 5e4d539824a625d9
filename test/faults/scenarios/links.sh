# shellcheck shell=bash disable=SC2154,SC2034 # variables are shared with test/faults/traffic.sh
# What a job must survive, and how it must end when it cannot.

# shellcheck source=test/faults/traffic.sh
. "$top/test/faults/traffic.sh"

scenario() {
    job "$1" --on rxe2,siw2 --boot '--rails 2' --run "${@:2}"
}

with_loss() {
    start_traffic --
    step "dropping 2% of packets"
    set_loss 2 0 1
    await_rounds 5
    finish_traffic
    tc -s qdisc show dev eth0 | grep 'dropped [1-9]' || fail "no packet was dropped"
}
scenario loss with_loss

with_one_cut() {
    start_traffic --expect "^ferry.*${place%2}$1" "${@:2}" --
    step "cutting and restoring rail $1"
    flap "$1"
    finish_traffic
}
scenario rail-0-cut with_one_cut 0
scenario rail-1-cut with_one_cut 1
scenario ring-cut with_one_cut 0 --mca btl_ferry_use_eager_rdma 1

# The port stays up, as when a switch further on fails, and the job ends before the rail heals.
with_silent_cut() {
    start_traffic --expect "^ferry.*${place%2}0" --
    await_traffic_on 0
    step "silencing rail 0"
    set_loss 100 0
    await_rounds 3
    finish_traffic
}
scenario silent-cut with_silent_cut

with_flaps() {
    local count baseline
    start_traffic --timeout 1200 --
    for ((count = 1; count <= ${FERRY_FLAPS:-20}; count++)); do
        step "flap $count"
        flap 0
        ((count != 2)) || baseline=$(footprint)
    done
    ((count <= 2)) || expect_flat "$baseline"
    finish_traffic
}
scenario flaps with_flaps

with_both_cut() {
    start_traffic --mca btl_ferry_recovery_timeout 120 "$@" --
    await_traffic_on 1
    step "cutting both rails for five seconds"
    lab-rail cut 0 1
    sleep 5
    lab-rail restore 0 1
    await_rounds 2
    await_traffic_on 0
    await_traffic_on 1
    finish_traffic
}
scenario both-cut with_both_cut

with_atomics() {
    traffic_options=(--atomics)
    start_traffic --mca btl_ferry_atomics messages --
    for rail in 0 1; do
        step "cutting and restoring rail $rail"
        flap "$rail"
    done
    finish_traffic
}
scenario atomics-by-message with_atomics

expect_loss_of_peer() {
    wait "$launcher"
    step "the job has ended"
    grep -E '^ferry' "$output" | grep host1 | grep host2 | grep -E "${place%2}[01]" | grep -Eq "$1" ||
        fail "no line names both hosts, the device and the cause ($1)"
    reject '^mpi_suite|Segmentation'
}

with_both_cut_for_good() {
    start_traffic --fails --timeout 120 --mca btl_ferry_recovery_timeout 8 --
    step "cutting both rails for good"
    lab-rail cut 0 1
    expect_loss_of_peer 'btl_ferry_recovery_timeout'
}
scenario cut-for-good with_both_cut_for_good

# mpirun would end the job itself, so a shell that outlives the second rank hides the death from it.
with_peer_killed() {
    # shellcheck disable=SC2016 # the ranks' shell expands these
    start_traffic --fails --timeout 120 --mca btl_ferry_recovery_timeout 8 -- \
        sh -c '[ "$OMPI_COMM_WORLD_RANK" = 1 ] || exec "$@"; "$@"; exec sleep 600' sh
    step "killing the rank on host2"
    ssh host2 kill -9 "$second_pid"
    expect_loss_of_peer 'died'
}
scenario peer-killed with_peer_killed
