#!/usr/bin/env bash
# A regression gate around any ncclbench launch. See docs/regression-gate.md.
set -euo pipefail

usage() {
	cat >&2 <<'END'
usage: gate.sh record BASELINE_DIR COMMAND...   save a baseline
       gate.sh check  BASELINE_DIR COMMAND...   judge this machine against it

COMMAND is one launch, such as: mpirun -np 8 ncclbench allreduce -b 8 -e 1G

NCCLBENCH          the program that compares (ncclbench)
GATE_LAUNCHES      launches in a baseline, and the most for a candidate (7)
GATE_FLAGS         more flags for ncclbench compare, such as --threshold 3%
GATE_OUT           where check leaves launches and reports (gate-results)
GATE_INCONCLUSIVE  fail or warn (fail); a launch that fails always fails the gate
END
	exit 2
}

launches=${GATE_LAUNCHES:-7}
inconclusive=${GATE_INCONCLUSIVE:-fail}
out=${GATE_OUT:-gate-results}
read -ra flags <<<"${GATE_FLAGS:-}"
[[ $# -ge 3 && $launches =~ ^[1-9][0-9]*$ && $inconclusive =~ ^(fail|warn)$ ]] || usage
mode=$1
baseline=${2%/}
command=("${@:3}")

# die CODE MESSAGE
die() {
	echo "gate: $2" >&2
	exit "$1"
}

# launch DIR FIRST LAST runs the command once for each number, and saves it as DIR/NUMBER.json.
launch() {
	local n
	for ((n = $2; n <= $3; n++)); do
		echo "gate: launch $n of $3" >&2
		"${command[@]}" --save "$1/$n.json" >/dev/null </dev/null || die $? "launch $n failed"
		[[ -s $1/$n.json ]] ||
			die 2 "launch $n saved nothing in $1; rank 0 must share this file system"
	done
}

record() {
	[[ ! -e $baseline ]] || die 2 "$baseline exists; remove it, or name a new folder"
	# The folder gets its real name last, so that an unfinished baseline is never used.
	mkdir -p "$baseline.partial"
	rm -f "$baseline.partial"/[0-9]*.json
	launch "$baseline.partial" 1 "$launches"
	mv "$baseline.partial" "$baseline"
}

# compare FILE FLAG... writes one form of the verdict, and sets $verdict to its exit code.
compare() {
	verdict=0
	"${NCCLBENCH:-ncclbench}" compare "$baseline" "$candidate" \
		${flags[@]+"${flags[@]}"} "${@:2}" >"$out/$1" || verdict=$?
	# 0 is a pass, 1 a failure and 5 inconclusive. Any other code means that compare could not run.
	[[ $verdict =~ ^[015]$ ]] || exit "$verdict"
}

check() {
	[[ -e $baseline ]] || die 2 "there is no baseline at $baseline; make one with: gate.sh record"
	mkdir -p "$out"
	rm -f "$out"/verdict.{txt,md,xml,html}
	candidate=$(mktemp -d "$out/candidate-XXXXXX")
	local first=$((launches < 3 ? launches : 3))
	launch "$candidate" 1 "$first"
	compare verdict.txt
	if ((verdict == 5 && launches > first)); then
		# Keep the first launches. Replacing them would amount to retrying until the gate passes.
		launch "$candidate" $((first + 1)) "$launches"
		compare verdict.txt
	fi
	compare verdict.md --format markdown --html "$out/verdict.html"
	compare verdict.xml --format junit
	cat "$out/verdict.txt"
	[[ $verdict == 5 && $inconclusive == warn ]] || exit "$verdict"
}

case $mode in
record | check) "$mode" ;;
*) usage ;;
esac
