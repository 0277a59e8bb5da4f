#!/bin/sh
# Creates the two buckets, and lets Langfuse's raw batches expire: deleting a trace leaves them.
set -eu
. "$(dirname "$0")/retention.sh"

# SeaweedFS counts a lifetime in one byte.
days=$(((hours + 23) / 24))
lifetime=${days}d
if [ "$days" -gt 255 ]; then
    lifetime=$(((days + 29) / 30))M
fi

# The shell's exit status says nothing about its commands, so each result is read back.
weed_shell() { echo "$1" | weed shell -master="${SEAWEEDFS_MASTER:-127.0.0.1:9333}"; }

for bucket in threadkeep langfuse; do
    weed_shell s3.bucket.list | grep -qw "$bucket" || weed_shell "s3.bucket.create -name $bucket"
    weed_shell s3.bucket.list | grep -w "$bucket"
done
# Tidying must not keep the stack from starting.
weed_shell "fs.configure -locationPrefix=/buckets/langfuse/events/ -ttl=$lifetime -volumeGrowthCount=1 -apply" || true
weed_shell fs.configure | grep "\"$lifetime\"" || echo "Langfuse's raw batches will not expire: SeaweedFS refused the rule." >&2
