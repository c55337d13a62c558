#!/bin/sh
# Places six orders through a faulty sandbox, then asks the server how many it holds.
set -eu
steadycall=$1
work=$(mktemp -d)
mkfifo "$work/endpoint"
"$steadycall" sandbox --port=0 --script="$(dirname "$0")/faults.txt" >"$work/endpoint" &
trap 'kill $!; rm -r "$work"' EXIT
read -r STEADYCALL_ENDPOINT <"$work/endpoint"
export STEADYCALL_ENDPOINT STEADYCALL_API_KEY=sandbox-token STEADYCALL_PROFILE=prynt
export STEADYCALL_STATE_DIR="$work"

for order in 1001 1002 1003 1004 1005 1006; do
    printf '\nOrder %s\n' "$order"
    echo "mutation { createOrder(input: {reference: \"$order\"}) { id reference } }" |
        "$steadycall" call --idempotency-key="order-$order" --verbose --base-delay=0.2 --timeout=1 2>&1
done

printf "\nThe server's own count\n"
echo '{ tally { orders references duplicated } }' | "$steadycall" call | tee "$work/tally"
grep -qF '{"orders":6,"references":6,"duplicated":[]}' "$work/tally"
echo "Every order exists exactly once."
