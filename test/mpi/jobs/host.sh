# shellcheck shell=bash disable=SC2154 # test/mpi/launch.sh sets the variables
# ferry inside Open MPI: direct calls, variables, messages, waiting and openib's settings.

probe=$build/test/mpi/btl_probe

job btl-calls --on host --ompi5 host --mca btl_ferry_wait spin --silent -- "$probe" shm counters calls spins
job btl-calls --on rxe --ompi5 rxe --mca btl_ferry_use_message_coalescing 1 --silent -- "$probe" verbs counters calls

sleeping() {
    launch --mca btl_ferry_wait sleep --silent -- "$probe" "$1" sleeps polls
    launch --mca btl_ferry_wait sleep --mca btl_ferry_wait_nap 1000000 --silent -- "$probe" "$1" wakes
}
job wait-sleep --on host --run sleeping shm
job wait-sleep --on rxe --run sleeping verbs

waiting_by_itself() {
    local processors
    processors=$(taskset -c 0-1023 nproc)
    ((processors >= 2 && processors <= 16)) || skip "it needs 2 to 16 processors"
    launch --silent -- "$probe" shm spins
    launch --ranks $((processors + 1)) --silent -- "$probe" shm sleeps polls
}
job wait-auto --on host --run waiting_by_itself

job progress-thread --on host --ompi5 host --mca btl_ferry_progress_thread 1 --silent -- "$probe" shm served
job progress-thread --on rxe --mca btl_ferry_progress_thread 1 --mca btl_ferry_atomics messages --silent -- \
    "$probe" verbs contacted served
job progress-thread-suite --on host --ranks 3 --mca btl_ferry_progress_thread 1 --path shm -- "$suite" --quick
job progress-thread-suite --on rxe2 --ranks 2+1 --mca btl_ferry_progress_thread 1 --path shm,verbs -- \
    "$suite" --quick contact floods atomics

wrong_values() {
    launch --ranks 3 --mca btl_ferry_eager_limit 12kk --mca btl_ferry_transports shm,pigeon --mca btl_ferry_wait ' SPIN,' \
        --env OMPI_MCA_btl_openib_max_send_size=lots --mca btl_ferry_report ' Yes ' --mca btl_ferry_reprot 1 \
        -- "$suite" --quick contact
    expect_once "^ferry: .*btl_ferry_eager_limit: '12kk' is not valid: expected a whole number"
    expect_once "^ferry: .*btl_ferry_transports: 'shm,pigeon' is not valid: expected a list"
    expect_once "^ferry: .*btl_openib_max_send_size, set in the environment: 'lots' is not valid"
    expect_once '^ferry: .*btl_ferry_reprot'
    reject btl_ferry_wait
    expect_paths shm
}
job wrong-values --on host --ompi5 host --run wrong_values
job wrong-value-once-in-a-job --on rxe2 --mca btl_ferry_wait never --once "'never' is not valid" -- \
    "$suite" --quick contact

# shellcheck disable=SC2016 # the rank's own shell expands these
job wrong-value-on-one-rank --on host --once "'1' is not valid" -- \
    sh -c '[ "$PMIX_RANK" = 0 ] || export OMPI_MCA_btl_ferry_wait=$PMIX_RANK; exec "$0" shm limits' "$probe"

openib_settings() {
    printf 'btl_openib_eager_limit = 40K \r\nbtl_openib_max_send_size = 16k\nbtl_openib_flags = 305\n' >"$scratch/site.conf"
    launch --env "OMPI_MCA_mca_base_param_files=$scratch/site.conf" --mca btl_openib_ib_timeout 60 \
        --mca btl_ferry_max_send_size 32k --silent -- "$probe" verbs limits
    expect 'eager limit 40960, max send size 32768, put 0, get 0'
}
job openib-settings --on rxe --run openib_settings

parameters_are_listed() {
    printf 'btl_openib_eager_limit = 4k\nbtl_openib_mtu = 1k\n' >"$scratch/site.conf"
    capture 0 env "OMPI_MCA_mca_base_param_files=$scratch/site.conf" OMPI_MCA_btl_ferry_mtu=2k OMPI_MCA_btl=ferry,self \
        ompi_info --param btl ferry --level 9 --parsable
    expect '^mca:btl:ferry:param:btl_ferry_transports:value:shm,verbs$'
    expect '^mca:btl:ferry:param:btl_ferry_eager_limit:value:4k$'
    expect '^mca:btl:ferry:param:btl_ferry_mtu:value:2k$'
    expect '^mca:btl:ferry:pvar:btl_ferry_verbs_credit_stalls:class:counter$'
    reject ':param:btl_openib_'
}
job parameters-are-listed --on host --ompi5 host --run parameters_are_listed

report_by_host() {
    launch --ranks 3 --mca btl_ferry_report_ranks 2 --mca btl_ferry_profile 1 --path shm -- "$suite" --quick contact
    expect_once '^ferry: .*: shm: '
    expect_once '^ferry: .*: 3 ranks: shm: 6 peers, '
    expect_once '^ferry: .*: 3 ranks: profile: .* s connecting, .* s registering, [0-9.]*[1-9][0-9]* s copying, .* s waiting'
}
job profile --on rxe --mca btl_ferry_profile 1 --path verbs --expect 'verbs: .* credit stalls.* connections' \
    --expect 'profile: .*[1-9][0-9]* s connecting, [0-9.]*[1-9][0-9]* s registering' -- \
    "$suite" --quick contact floods powers_of_two
job report-by-host --on host --ompi5 host --run report_by_host

# So that these hold on a host with a device too.
no_device=(--mca btl_ferry_transports verbs --mca btl_ferry_if_include absent --mca btl_ferry_warn_nonexistent_if 0)
job unreachable-peer --on host --ranks 3 "${no_device[@]}" --fails --once '^ferry: .*cannot reach the ranks on .*no RDMA' \
    -- "$suite" --quick contact
job left-to-tcp --on host --ompi5 host "${no_device[@]}" --mca btl ferry,tcp,self --mca btl_tcp_if_include lo --path none \
    --expect '^ferry: .*rank 0: 1 peers not reached, such as rank 1 on .*: no RDMA' --reject 'cannot reach' -- \
    "$suite" --quick contact

job windows-on-osc-rdma --on host,rxe --ompi5 host --mca osc rdma --silent -- "$suite" --quick windows atomics

# Only what has a frame of ferry's is judged: Open MPI has complaints of its own.
memcheck() {
    need valgrind
    launch --silent -- valgrind -q --fullpath-after="$top/" --log-file="$scratch/memcheck.%p" "$probe" shm counters calls
    capture 0 cat "$scratch"/memcheck.*
    reject '(btl/(mca|shm)|opal/host|test/mpi/probe/calls)[/.].*:[0-9]+\)|mca_btl_ferry'
}
job memcheck --on host --run memcheck
