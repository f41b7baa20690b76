#!/usr/bin/env bash
# what: functions, arrays, pipelines, substitutions, traps, jobs and errors, which bash handles with fork and longjmp
trap 'echo "leaving with $?"' EXIT
trap 'echo signalled' USR1

factorial() {
    if (($1 < 2)); then echo 1; else echo $(($1 * $(factorial $(($1 - 1))))); fi
}

declare -A lengths
for word in the quick brown fox jumps over the lazy dog; do
    lengths[${word^^}]=${#word}
done
for word in "${!lengths[@]}"; do echo "$word ${lengths[$word]}"; done | sort | head -n 5
factorial 6
kill -USR1 $$
(exit 3) &
wait $!
echo "job gave $?"
(: $((1 / 0))) 2>/dev/null || echo "division failed"
while read -r line; do [[ $line =~ ^([0-9])5$ ]] && echo "${BASH_REMATCH[1]}"; done < <(seq 40)
echo finished
