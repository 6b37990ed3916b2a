#!/bin/bash
# Runs every kind of test, even after a failure, and prints the totals last.
set -uo pipefail

log=$1/test.log
mkdir -p "$1"
: >"$log"
status=0
for kind in unit cli guest; do
	echo "=== $kind tests"
	if [[ $kind == guest && $(uname -m) != x86_64 ]]; then
		echo "The guests are x86-64, and this machine is not."
		echo "0 passed, 0 failed, 1 skipped" | tee -a "$log"
		continue
	fi
	make --no-print-directory "test-$kind" 2>&1 | tee -a "$log" || status=1
done

awk -v status=$status '
	/^[0-9]+ passed, / { passed += $1; failed += $3; skipped += $5 }
	/^\[  PASSED  \] [0-9]+ test/ { passed += $4 }
	/^\[  FAILED  \] [0-9]+ test/ { failed += $4 }
	/^\[  SKIPPED \] [0-9]+ test/ { skipped += $4 }
	END { printf "\ntotal: %d passed, %d failed, %d skipped\n", passed, failed ? failed : status, skipped }' "$log"
exit $status
