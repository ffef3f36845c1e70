#!/usr/bin/env bash
# Install the servers that the tests start, and that this machine lacks.
# What cannot be had is named here; its tests then skip, or fail in CI.
set -uo pipefail
cd "$(dirname "$0")/../.."
export PATH="$PWD/.servers/conda/bin:$PWD/.servers/conda/sbin:$PWD/.servers/debian/usr/bin:$PATH:/usr/sbin"

has() { command -v "$1" >/dev/null; }

# Older versions ignore their own limit on messages in flight, which hides a fault that the tests look for.
has_mosquitto() {
    local version
    version=$(mosquitto -h 2>/dev/null | sed -n 's/^mosquitto version //p')
    [ -n "$version" ] && printf '2.0.20\n%s\n' "$version" | sort -V -C
}

has_compose() { docker-compose config --help 2>/dev/null | grep -e --format >/dev/null; } # version 2

from_conda() { # a folder in .servers, then the packages
    local conda
    for conda in micromamba mamba conda; do
        has $conda && $conda create --yes --quiet --prefix "$PWD/.servers/$1" --override-channels \
            --channel conda-forge "${@:2}" >/dev/null && return
    done
}

if ! has redis-server || ! has_mosquitto || ! has_compose; then
    from_conda conda 'mosquitto>=2.0.20' redis-server docker-compose
fi
# Debian's would start on every interface, and is too old for MQTT 5. It brings its own Perl, so it stands apart.
[ -x .servers/rabbitmq/bin/rabbitmq-server ] || from_conda rabbitmq 'rabbitmq-server>=4,<5' ||
    echo "RabbitMQ 4 is missing: install micromamba, which can fetch it" >&2

packages=()
has redis-server || packages+=(redis-server)
has_mosquitto || packages+=(mosquitto)
has chromium || packages+=(chromium)
has chromedriver || packages+=(chromium-driver)
has openssl || packages+=(openssl)
has faketime || packages+=(faketime)
has systemd-analyze || packages+=(systemd)
has java || packages+=(default-jre-headless)
has mvn || packages+=(maven)

# Installing these two would start them on every interface, so they are only unpacked.
unpacked=()
has prometheus || unpacked+=(prometheus)
has promtool || ! apt-cache show promtool >/dev/null 2>&1 || unpacked+=(promtool)
has amtool || unpacked+=(prometheus-alertmanager)

missing="${packages[*]:-} ${unpacked[*]:-}"
if [ "$missing" != " " ] && has apt-get; then
    echo "Installing $missing"
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    for package in "${packages[@]}"; do
        "${as_root[@]}" apt-get install -qq --yes --no-install-recommends "$package" >/dev/null
    done
    mkdir -p .servers/debian
    for package in "${unpacked[@]}"; do
        (cd .servers/debian && apt-get download -qq "$package" && dpkg -x "$package"_*.deb . && rm "$package"_*.deb)
    done
    templates=.servers/debian/usr/share/prometheus  # Debian's Alertmanager looks for them in one place only
    [ ! -d $templates ] || "${as_root[@]}" cp -rn $templates /usr/share/
elif [ "$missing" != " " ]; then
    echo "Install these yourself, or their tests will skip: $missing" >&2
fi
has_mosquitto || echo "Mosquitto 2.0.20 or newer is missing: install micromamba, which can fetch it" >&2

.venv/bin/python -m tests.support.kafka || echo "Kafka could not be fetched" >&2
