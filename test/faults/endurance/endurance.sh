# shellcheck shell=bash disable=SC2154,SC2034 # variables are shared with test/faults/traffic.sh
# Faults that show only once in many jobs, or after a long time.

# shellcheck source=test/faults/traffic.sh
. "$top/test/faults/traffic.sh"

many_short_jobs() {
    local count
    for ((count = 1; count <= ${FERRY_SHORT_JOBS:-200}; count++)); do
        launch --silent --timeout 120 -- "$suite" --quick contact finalize
        ((count % 20)) || step "$count jobs have exited"
    done
}
job short-jobs --on host,rxe --run many_short_jobs

# Between guests, a rail is cut and restored every half minute.
soak() {
    local duration=${FERRY_SOAK_SECONDS:-1200} baseline='' rail=0
    traffic_options=(--atomics)
    start_traffic --mca btl_ferry_atomics messages --timeout $((duration + 900)) --
    while ((SECONDS < duration)) || [[ ! $baseline ]]; do
        sleep $((duration < 150 ? duration / 5 : 30))
        await_rounds 1
        [[ $place == host ]] || flap $((rail++ % 2))
        # The first quarter lets pools and caches reach their size.
        if [[ $baseline ]]; then
            expect_flat "$baseline"
        elif ((SECONDS >= duration / 4)); then
            baseline=$(footprint)
        fi
    done
    expect_flat "$baseline"
    finish_traffic
}
job soak --on host,rxe2 --boot "--rails 2 --timeout $((${FERRY_SOAK_SECONDS:-1200} + 1200))" --run soak
