# shellcheck shell=bash disable=SC2154 # test/mpi/launch.sh sets the variables
# The mpool and the rcache. memory_suite --help lists the cases.

# launch_memory LAUNCH-OPTION... -- ARGUMENT...
launch_memory() {
    local options=()
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    launch "${options[@]}" --expect '^memory_suite: done' -- "$build/test/memory/memory_suite" "${@:2}"
    sed -n 's|^skip |/|p' "$output" >>"$work/skips"
}

memory_job() {
    job "$1" --on "$2" --ompi5 "$3" --run launch_memory "${@:4}"
}

# NAME, places, places under Open MPI 5, launch options, cases
memory_job rcache-module host host --ranks 1 --mca btl self -- module module_routes instructions
memory_job rcache-module-hooks host host --ranks 1 --mca btl self -- --deny-userfaultfd module_routes
memory_job rcache-leave-pinned-0 host '' --ranks 1 --mca btl self --mca mpi_leave_pinned 0 -- module_unpinned
memory_job mpool-shared host host --user --path shm --mca mpool_ferry_size_limit 16m \
    --once "^ferry.*'page_size=huge'" --once "^ferry.*'mpool=pigeon'" --reject 'colour' \
    --expect '^ferry.*mappable by peers.* 1 refused on exhaustion' -- shared_blocks hints exhaustion
memory_job mpool-share-off host '' --path shm --mca mpool_ferry_share 0 -- private_blocks
memory_job mpool-other-btl host '' --mca btl '^ferry,tcp,openib,ofi,uct' --silent -- private_blocks

memory_job release-routes rxe,siw rxe,siw --user --path verbs -- routes kept_pages
memory_job release-routes-blind rxe,siw '' --user --mca rcache_ferry_watch blind --path verbs -- --blind routes
memory_job release-routes-hooks rxe rxe --user --path verbs --expect 'memory hooks only' -- --deny-userfaultfd routes

memory_job memlock-8m rxe,siw '' --user --path verbs -- above_limit one_side_fails eviction
memory_job memlock-1m rxe,siw rxe --user --memlock 1024 --path verbs -- above_limit one_side_fails
job memlock-too-small --on rxe --user --memlock 16 --fails --once '^ferry.*ulimit -l' --expect ' 16 KiB' \
    --expect '^ferry.* needs? (about )?[0-9]+' -- "$suite" --quick contact

job stock-grdma --on rxe --mca btl_ferry_rcache grdma --path verbs \
    --reject '^ferry.*rcache' -- "$suite" --quick

with_huge_pages() {
    trap 'sysctl -qw vm.nr_hugepages=0' EXIT
    sysctl -qw vm.nr_hugepages=48
    "$@"
}

# ferry's buffers and the user's over the device, and then blocks that the peer maps.
huge_pages_everywhere() {
    launch_memory --user --mca btl_ferry_mpool_hints page_size=2M --path verbs --expect 'KiB in hugetlb pages' -- hugetlb
    launch_memory --user --mca btl_ferry_transports shm --path shm --expect 'hugetlb pages.*mappable by peers' -- hugetlb
}
job huge-pages --on rxe --run with_huge_pages huge_pages_everywhere

stock_hugepage() {
    local options=(--mca btl_ferry_mpool_hints 'mpool=hugepage,page_size=2M' --path verbs
        --env "LD_PRELOAD=$build/test/memory/.libs/old_mounts.so")
    launch_memory "${options[@]}" -- stock_pool
    launch "${options[@]}" -- "$suite" --quick
}
if $only_ompi5; then
    job stock-hugepage --on rxe --ompi5 rxe --run with_huge_pages stock_hugepage
fi
