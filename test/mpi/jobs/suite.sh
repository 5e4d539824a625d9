# shellcheck shell=bash disable=SC2154 # test/mpi/launch.sh sets the variables
# The byte-checking suite over each path, with default settings.

job suite --on host --ompi5 host --silent --path shm -- "$suite" standard outside
job suite-3-ranks --on host --ompi5 host --ranks 3 --user --silent --path shm -- "$suite" --quick late standard outside
job suite-8-ranks --on host --ranks 8 --silent --path shm -- "$suite" --quick contact floods collectives atomics finalize
job over-4gib --on host --silent --path shm -- "$suite" huge
job threads --on host --ompi5 host --ranks 3 --silent --path shm -- "$suite" --quick threads
job children --on host --ompi5 host --user --silent --path shm -- "$suite" children
job dynamic --on host --ompi5 host --silent --path shm -- "$suite" dynamic
job dynamic-from-one-rank --on host --ranks 1 --silent --path shm -- "$suite" dynamic
job first-words-are-last --on host --silent -- "$suite" finalize
job one-rank --on host,rxe --ranks 1 --mca btl_ferry_transports '' --silent -- "$suite" self

job suite --on rxe --ompi5 rxe --silent --path verbs -- "$suite" --quick late standard outside children
# siw has no atomics, so a lock needs its target's progress.
job suite --on siw --ompi5 siw --silent --path verbs -- "$suite" --quick late standard outside_receive children
job suite --on rxe2,siw2 --ranks 2+2 --silent --path shm,verbs -- "$suite" --quick
job windows-1+1 --on rxe2 --ompi5 rxe2 --silent --path verbs -- "$suite" --quick windows atomics
job windows-2+1 --on rxe2,siw2 --ranks 2+1 --silent --path shm,verbs -- "$suite" --quick windows atomics
job no-btl-self --on rxe,siw --mca btl ferry --silent --path verbs -- "$suite" --quick self dynamic
job first-words-are-last --on rxe2 --silent -- "$suite" finalize
