# shellcheck shell=bash disable=SC2154 # test/mpi/launch.sh sets the variables
# The uDAPL device: its contract, the suite over each provider, and what is said when it cannot be used.

need_dat() {
    [[ -x $build/test/dat/device ]] || skip "built without uDAPL"
}

# launch_dat REGISTRY LAUNCH-OPTION... -- PROGRAM...: a bare name is a file in test/dat.
launch_dat() {
    local registry=$1
    need_dat
    [[ $registry == /* ]] || registry=$top/test/dat/$registry.conf
    launch --env "DAT_OVERRIDE=$registry" --mca btl_ferry_transports dat "${@:2}"
}

keeps_contract() {
    need_dat
    capture 0 env "DAT_OVERRIDE=$top/test/dat/$1.conf" MALLOC_PERTURB_=165 "$build/test/dat/device"
    sed -n 's|^skipped: \(.*\)|/shared_queue (\1)|p' "$output" >>"$work/skips"
}
job dat-cma-contract --on rxe,siw --run keeps_contract cma
job dat-scm-contract --on rxe --run keeps_contract scm

job dat-cma --on rxe --run launch_dat cma --path dat -- "$suite" --quick standard outside threads
job dat-cma --on siw --run launch_dat cma --path dat -- "$suite" --quick standard outside_receive threads
job dat-scm --on rxe --run launch_dat scm --path dat -- "$suite" --quick standard threads
job dat-cma --on rxe2,siw2 --run launch_dat cma --path dat -- "$suite" --quick
job dat-scm-with-shm --on rxe2 --run launch_dat scm --ranks 2+1 --mca btl_ferry_transports shm,dat --path shm,dat -- \
    "$suite" --quick contact floods windows atomics finalize
job dat-cma-shared-queue --on rxe --run launch_dat cma --ranks 3 --mca btl ferry \
    --mca btl_ferry_receive_queues S,16384,256,128 --path dat -- "$suite" --quick contact self order many_to_one

never_sends_stale_bytes() {
    launch_dat "$1" --user --path dat --expect '^memory_suite: done' -- "$build/test/memory/memory_suite" routes
    sed -n 's|^skip |/|p' "$output" >>"$work/skips"
}
job dat-cma-release-routes --on rxe,siw --run never_sends_stale_bytes cma
job dat-scm-release-routes --on rxe --run never_sends_stale_bytes scm

# Before the one usable entry come absent devices, and after it the same port again.
skips_entries_quietly() {
    local device
    for device in ib0 ib1; do
        echo "$device u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 \"$device 0\" \"\""
        echo "$device-s u2.0 nonthreadsafe default libdaploscm.so.2 dapl.2.0 \"mlx4_$device 1\" \"\""
    done | cat - "$top"/test/dat/{cma,scm}.conf >"$scratch/dat.conf"
    launch_dat "$scratch/dat.conf" --silent --reject 'DAT|dapl|open_hca' -- "$suite" --quick contact
    capture 0 env "DAT_OVERRIDE=$scratch/dat.conf" OMPI_MCA_btl_ferry_transports=dat "$prefix/bin/ferry_info"
    expect_once 'why: rxe0:1 is in use as cma'
}
job dat-registry --on rxe --run skips_entries_quietly

job dat-ports-taken --on rxe --run launch_dat cma --mca btl_ferry_dat_port_range 1 --mca btl_ferry_transports shm,dat \
    --once '^ferry.*uDAPL' --expect 'adapter cma: every port from 21000 to 21000 is taken.*dat_port_range' -- \
    "$suite" --quick contact

# unusable REGISTRY-TEXT MESSAGE LAUNCH-OPTION...: the job goes on over shared memory.
unusable() {
    printf %s "$1" >"$scratch/dat.conf"
    launch_dat "$scratch/dat.conf" --mca btl_ferry_transports shm,dat --once '^ferry' --expect "$2" --reject 'DAT Registry' \
        "${@:3}" -- "$suite" --quick contact
}
job dat-no-library --on host --run unusable '' 'cannot load the DAT library.*libabsent.*Install libdapl2' \
    --mca btl_ferry_dat_library libabsent.so
job dat-empty-registry --on host --run unusable '' 'dat.conf is empty or malformed.*DAT_OVERRIDE'
job dat-malformed-registry --on host --run unusable 'cma u2.0 "eth0' 'dat.conf is empty or malformed.*DAT_OVERRIDE'

is_loaded_only_on_request() {
    need_dat
    launch --env LD_DEBUG=files --silent --expect 'file=.*mca_btl_ferry' --reject 'libdat|libdapl' -- \
        "$suite" --quick contact
}
job dat-not-loaded --on host --run is_loaded_only_on_request

job dat-guards-against-fork --on host --run launch_dat cma --mca btl_ferry_transports shm,dat \
    --env "LD_PRELOAD=$build/test/mpi/.libs/old_kernel.so" --once '^ferry.*ibv_fork_init failed' -- "$suite" --quick contact
