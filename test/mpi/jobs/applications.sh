# shellcheck shell=bash disable=SC2154 # test/mpi/launch.sh sets the variables
# Other people's programs, unmodified.

# by_place HOST LAB: the first word on the host, the second in a guest.
by_place() {
    if [[ $place == host ]]; then echo "$1"; else echo "$2"; fi
}

run_hpcc() {
    need hpcc
    cd "$scratch" || exit
    sed "s/^ORDER/$(by_place 600 100)/" "$top/test/mpi/hpccinf.txt" >hpccinf.txt
    launch --env OPENBLAS_NUM_THREADS=1 --silent --path "$(by_place shm verbs)" -- hpcc
    capture 0 grep -E '^Success|FAILED|Errors=' hpccoutf.txt
    expect '^Success=1'
    reject 'FAILED|Errors=[1-9]'
}
job hpcc --on host,rxe --run run_hpcc

run_netpipe() {
    need NPopenmpi
    launch --silent --path "$(by_place shm verbs)" --expect 'Integrity check passed' --reject 'failed' -- \
        NPopenmpi -i -n "$(by_place 20 3)" -u "$(by_place 4194304 262144)" -o "$scratch/np.out"
}
job netpipe --on host,rxe --run run_netpipe

run_mpi4py() {
    [[ -d /usr/lib/python3/dist-packages/mpi4py ]] || skip "python3-mpi4py is not installed"
    launch --silent --path "$(by_place shm verbs)" --once '^mpi4py: done' -- \
        /usr/bin/python3 -m mpi4py "$top/test/mpi/exchange.py"
}
job mpi4py --on host,rxe --run run_mpi4py
