#!/bin/sh
# Make the compose stack's passwords, at random, in secrets/ beside this file. Those that exist are kept.
set -eu
folder="$(dirname "$0")/secrets"
# Compose mounts each file as it is, for a container's own user to read. The folder keeps others out.
mkdir -p "$folder"
chmod 700 "$folder"
for name in wearline_token wearline_operator_token mqtt_worker_password mqtt_plant_password redis_password grafana_password; do
    if [ ! -s "$folder/$name" ]; then
        od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$folder/$name"
        chmod 644 "$folder/$name"
    fi
done
echo "The passwords are in $folder"
