#!/bin/sh
# The password goes in a file, because a command line is there for every user to read.
set -eu
umask 077
password="$(cat /run/secrets/redis_password)"
printf 'include /etc/redis/durable.conf\nrequirepass "%s"\n' "${password:?}" >/tmp/redis.conf
exec redis-server /tmp/redis.conf --bind 0.0.0.0 --port 6379 --dir /data/
