#!/bin/sh
# Mosquitto wants its passwords hashed, and its files readable by no other user.
set -eu
umask 077
worker="$(cat /run/secrets/mqtt_worker_password)"
plant="$(cat /run/secrets/mqtt_plant_password)"
printf 'worker:%s\nplant:%s\n' "${worker:?}" "${plant:?}" >/tmp/passwords
mosquitto_passwd -U /tmp/passwords
cat /mosquitto/config/acl >/tmp/acl
exec mosquitto -c /mosquitto/config/mosquitto.conf
