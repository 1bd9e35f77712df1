#!/bin/sh
# Installed as /usr/local/bin/lorafix.

# `sudo lorafix check` tests the service's config with the service's rights.
if [ "$(id -u)" -eq 0 ] && [ "${1-}" = check ]; then
    case "$*" in
    *--config*) ;;
    *) cd / && exec runuser -u lorafix -- /usr/local/bin/lorafix "$@" --config /etc/lorafix/config.toml ;;
    esac
fi

# The service's user has one state folder, and so one beacon counter, however it is started.
if [ "$(id -un)" = lorafix ]; then
    export STATE_DIRECTORY=/var/lib/lorafix
fi

exec /opt/lorafix/current/bin/lorafix "$@"
