# shellcheck shell=bash disable=SC2154 # test/mpi/launch.sh sets the variables
# The suite over verbs with each manager, queue and fast path, and without a usable device.

for manager in rdmacm udcm socket; do
    job "manager-$manager" --on rxe --mca btl_ferry_cpc_include "$manager" --silent --path verbs -- \
        "$suite" --quick standard threads
done
job threads --on siw --silent --path verbs -- "$suite" --quick threads
job first-alltoall-32 --on rxe --ranks 32 --mca mpi_yield_when_idle 1 --timeout 1200 --silent --path verbs -- \
    "$suite" first_alltoall

job smallest-peer-queue --on rxe,siw --mca btl_ferry_receive_queues P,65536,2,1 --path verbs -- "$suite" --quick
job smallest-shared-queue --on rxe --mca btl_ferry_receive_queues S,65536,2,1 --mca btl_ferry_eager_limit 20k \
    --path verbs -- "$suite" --quick

job fast-paths-on --on rxe,siw --mca btl_ferry_use_eager_rdma 1 --mca btl_ferry_use_message_coalescing 1 \
    --silent --path verbs --expect ' ring messages' --expect ' coalesced messages' -- "$suite" --quick
job fast-paths-off --on rxe --mca btl_ferry_use_eager_rdma 0 --mca btl_ferry_use_message_coalescing 0 \
    --mca btl_ferry_max_inline_data 0 --mca btl_ferry_atomics messages --silent --path verbs \
    --reject ' (ring|coalesced) messages' -- "$suite" --quick

on_an_old_kernel() {
    local options=(--env "LD_PRELOAD=$build/test/mpi/.libs/old_kernel.so" --expect '^ferry.*ibv_fork_init failed')
    launch "${options[@]}" --path verbs -- "$suite" --quick contact
    launch "${options[@]}" --mca btl_ferry_want_fork_support 1 --fails -- "$suite" --quick contact
}
job guards-against-fork --on rxe --run on_an_old_kernel

with_different_mtus() {
    trap 'ssh host2 ip link set eth0 mtu 9000' EXIT
    ssh host2 ip link set eth0 mtu 1500
    launch --silent --path verbs -- "$suite" --quick contact powers_of_two order window_create
}
job different-mtus --on rxe2 --run with_different_mtus

with_port_down() {
    trap 'lab-rail restore 0' EXIT
    lab-rail cut 0
    launch --mca btl_ferry_transports '' --silent -- "$suite" --quick contact
}
job port-down --on rxe --run with_port_down
job no-device --on none --silent -- "$suite" --quick contact
job no-device-tcp-takes-over --on none2 --mca btl ferry,tcp,self --mca btl_tcp_if_include eth0 --ranks 2+1 \
    --path shm -- "$suite" --quick contact order
job no-device-no-route --on none2 --fails --expect '^ferry.*host[12]' -- "$suite" --quick contact
