#!/bin/bash
# Waits for the cloud's notice that it takes this instance back, and then says so on the Node.
# Usage: interruption CLOUD METADATA_URL NODE_STATUS_URL CA_FILE CLIENT_CERTIFICATE
set -uo pipefail
cloud=$1 metadata=$2 status=$3 ca=$4 certificate=$5

ask() { curl -fsS -m 3 --noproxy '*' "$@" 2>/dev/null; }

given_notice() {
  local token name events
  case $cloud in
  aws)
    token=$(ask -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$metadata/latest/api/token") &&
      ask -H "X-aws-ec2-metadata-token: $token" "$metadata/latest/meta-data/spot/instance-action" >/dev/null
    ;;
  azure)
    # The answer also holds the events of other machines in the availability set.
    name=$(ask -H Metadata:true "$metadata/metadata/instance/compute/name?api-version=2021-02-01&format=text") &&
      events=$(ask -H Metadata:true "$metadata/metadata/scheduledevents?api-version=2020-07-01") &&
      tr -d '\n' <<<"$events" | tr '}' '\n' | grep '"Preempt"' | grep -qF "\"$name\""
    ;;
  gcp)
    [[ $(ask -H Metadata-Flavor:Google "$metadata/computeMetadata/v1/instance/preempted") == TRUE ]]
    ;;
  esac
}

until given_notice; do sleep 5; done
now=$(date -u +%FT%TZ)
until curl -fsS -m 5 -o /dev/null -X PATCH --cacert "$ca" --cert "$certificate" \
  -H 'Content-Type: application/strategic-merge-patch+json' \
  -d '{"status":{"conditions":[{"type":"Terminating","status":"True","reason":"TerminationRequested","message":"The cloud has given notice for this instance","lastHeartbeatTime":"'"$now"'","lastTransitionTime":"'"$now"'"}]}}' \
  "$status"; do
  sleep 1
done
