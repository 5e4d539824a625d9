# shellcheck shell=bash disable=SC2154 # test/mpi/launch.sh sets the variables
# The same-host transport with each of its paths forced, and in the places where containers confine it.

confined=$build/test/shm/confined
shm_cases=(--quick messages limits datatypes buffers windows counter)
no_attach_line='ferry.*cross-memory attach is not allowed'

# shm_forced USED UNUSED NAME VALUE NAME VALUE CASE...: the first two are counters in the report.
shm_forced() {
    launch --path shm --expect "shm: .* $1" --reject "shm: .* $2" --mca "btl_ferry_shm_$3" "$4" \
        --mca "btl_ferry_shm_$5" "$6" -- "$suite" "${shm_cases[@]}" "${@:7}"
}
job shm-queue-and-pipeline --on host --run shm_forced pipelined rings max_rings 0 bulk pipeline floods outside
job shm-rings-and-shared-copy --on host --run shm_forced mapped pipelined ring_threshold 0 bulk share outside
job shm-alone-and-unmapped --on host --run shm_forced attached '(pipelined|mapped)' map_alloc_mem false bulk alone outside
job shm-small-eager-no-attach --on host --run shm_forced pipelined attached eager_limit 256 single_copy none

shm_peer_computes() {
    launch --user --silent "$@" -- "$confined" computing "$scratch"
}
job shm-peer-computes-sharing --on host --run shm_peer_computes --mca btl_ferry_shm_bulk share
job shm-peer-computes --on host --ompi5 host --run shm_peer_computes
job shm-64-ranks --on host --ranks 64 --expect 'KiB for each of 64 ranks' -- "$confined" footprint

job shm-attach-denied --on host --ompi5 host --user --ranks 3 --once ferry: --once "$no_attach_line" -- \
    "$build/test/shm/no_attach" "$suite" "${shm_cases[@]}"
job shm-attach-denied-later --on host --user --mca btl_ferry_shm_bulk share --once ferry: --once "$no_attach_line" -- \
    "$confined" denied-later
job shm-undumpable --on host --user --once ferry: --once "$no_attach_line" -- "$confined" undumpable

need_namespaces() {
    as_user unshare --user --map-current-user --pid --fork --mount-proc true 2>/dev/null ||
        skip "an ordinary user may not make namespaces here"
    as_user unshare --user --map-current-user test -x "$suite" || skip "an ordinary user cannot see the build"
}

# Each rank is process 1 of its own namespace, so a peer's PID names the rank itself.
shm_namespaces() {
    need_namespaces
    launch --user --once ferry: --once "$no_attach_line" -- unshare --user --map-current-user "$@" "$suite" --quick \
        messages limits buffers
}
job shm-pid-namespaces --on host --run shm_namespaces --pid --fork --mount-proc --ipc
job shm-user-namespaces --on host --run shm_namespaces

# with_dev_shm MOUNT-OPTIONS SCRIPT: the script gets a /dev/shm of its own, and mpirun's words as "$@".
with_dev_shm() {
    need_namespaces
    find_ordinary_user
    capture 0 "${become[@]}" unshare --user --map-root-user --mount --ipc sh -ec \
        "mount -t tmpfs -o $1 tmpfs /dev/shm; $2" sh env "TMPDIR=$scratch" \
        mpirun --oversubscribe -n 2 --mca pml ob1 --mca btl ferry,self
}

shm_poor_dev_shm() {
    with_dev_shm "$1" "\"\$@\" '$suite' --quick messages limits buffers floods"
    expect '^mpi_suite: done'
    reject 'ferry:'
}
job shm-tiny-dev-shm --on host --run shm_poor_dev_shm size=4k
job shm-read-only-dev-shm --on host --run shm_poor_dev_shm ro

shm_killed() {
    with_dev_shm rw "! \"\$@\" '$confined' killed
        find /dev/shm '$scratch' -mindepth 1 ! -type d ! -name output -printf 'left behind: %p\n'
        sed '1d; s/^/left behind: /' /proc/sysvipc/shm"
    expect '^exchanged'
    reject 'left behind'
}
job shm-killed --on host --run shm_killed

# Ranks behind a wrapper script reach each other, and the same user's other processes stay out.
shm_yama() {
    local scope=/proc/sys/kernel/yama/ptrace_scope
    [[ -w $scope ]] || skip "this kernel has no Yama"
    # shellcheck disable=SC2064 # the old value is wanted
    trap "echo $(<$scope) >$scope" EXIT
    echo 1 >$scope
    # shellcheck disable=SC2016 # the wrapper expands it
    launch --user --silent --mca btl_ferry_transports shm -- sh -c '"$@"; exit' sh "$confined" watched "$scratch" &
    until [[ -e $scratch/ready ]] || ! kill -0 $! 2>/dev/null; do sleep 0.1; done
    local maps=0 memory=0
    as_user sh -c ": </proc/$(<"$scratch/pid")/maps" || maps=$?
    as_user sh -c ": </proc/$(<"$scratch/pid")/mem" 2>/dev/null || memory=$?
    touch "$scratch/tried"
    wait $!
    ((maps == 0 && memory != 0)) || fail "opening the rank's maps gave $maps, and its memory $memory"
}
job shm-yama --on rxe --run shm_yama
