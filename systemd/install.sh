#!/bin/bash
# Installs or upgrades lorafix as a service, from the checkout that holds this script.
#
# Each run builds a new virtual environment beside the old one, and switches a link only once it works.
set -euo pipefail
umask 022

usage() {
    cat <<'END'
Usage: sudo systemd/install.sh [--node] [--config FILE] [--root DIR] [-- OPTIONS FOR lorafix init]

  --node         Be a node instead of a gateway. An upgrade remembers this.
  --config FILE  Install this config instead of writing a new one. A node needs it.
  --root DIR     Install under DIR, to try it out without changing this machine.

Run it again to upgrade. It never overwrites the config or the state.
PYTHON names the interpreter; the default is /usr/bin/python3.
END
}

refuse() {
    echo "Error: $*" >&2
    exit 2
}

root='' given_config='' unit='' init_options=()
while (($#)); do
    case $1 in
    --node) unit=lorafix-node.service ;;
    --config | --root)
        [[ -n ${2-} ]] || refuse "$1 needs a path"
        if [[ $1 == --root ]]; then root=$(realpath -m -- "$2"); else given_config=$2; fi
        shift
        ;;
    --) init_options=("${@:2}") && break ;;
    -h | --help) usage && exit ;;
    *) refuse "unknown option $1; see --help" ;;
    esac
    shift
done

root=${root%/}
here=$(dirname -- "$(realpath -- "$0")")
python=${PYTHON:-/usr/bin/python3}
home=$root/opt/lorafix
config=$root/etc/lorafix/config.toml
units=$root/etc/systemd/system

# What is replaced on every run, and where it goes.
declare -A places=(
    [lorafix.service]=$units/lorafix.service
    [lorafix-node.service]=$units/lorafix-node.service
    [lorafix.sysusers]=$root/etc/sysusers.d/lorafix.conf
    [70-lorafix.rules]=$root/etc/udev/rules.d/70-lorafix.rules
    [lorafix.sh]=$root/usr/local/bin/lorafix
)

booted() { [[ -d $root/run/systemd/system ]]; }
enabled() { [[ -L $units/multi-user.target.wants/$1 ]]; }

check_prerequisites() {
    [[ -n $root || $EUID -eq 0 ]] || refuse "run it with sudo"
    command -v systemd-sysusers >/dev/null || refuse "this machine has no systemd; install with pip instead"
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        refuse "lorafix needs Python 3.11 or later, as in Bookworm and Trixie; PYTHON names another interpreter"
    "$python" -c 'import ensurepip' 2>/dev/null || refuse "first run: sudo apt install python3-venv"
    [[ -z $given_config || -f $given_config ]] || refuse "$given_config: no such file"
    if [[ -e $config ]]; then
        if ((${#init_options[@]})) || { [[ -n $given_config ]] && ! cmp -s -- "$given_config" "$config"; }; then
            refuse "$config exists and is never overwritten: edit it, or move it away first"
        fi
    elif [[ -n $unit && -z $given_config ]]; then
        refuse "a node needs the site's key: run lorafix init --join on the gateway, and give its file as --config"
    fi
    if [[ -n $given_config ]] && ((${#init_options[@]})); then
        refuse "give either --config or options for lorafix init"
    fi
}

build_release() {
    echo "Building the virtual environment, which takes a few minutes on a Pi"
    chmod 755 "$release"
    "$python" -m venv "$release"
    "$release/bin/python" -m pip install --quiet --no-cache-dir --disable-pip-version-check --prefer-binary \
        "$here/.."
    "$release/bin/lorafix" plan --nodes 6 --size 10x10 >/dev/null # loads the compiled libraries
    cp -r -- "$here" "$release/systemd"
}

# Whether the new version takes a config, and could restart a running gateway with it.
accepts_config() {
    "$release/bin/python" -I - "$1" "${running[@]}" <<'END'
import pathlib, sys
from lorafix.errors import InputError
from lorafix.config import load, schema
path = pathlib.Path(sys.argv[1])
try:
    settings = load(path)
    if "lorafix.service" in sys.argv:
        schema.require_for_daemon(settings, path)
except InputError as error:
    sys.exit(str(error))
END
}

add_user_and_config() {
    install -d "$root/etc" "$root/var/lib"
    systemd-sysusers --root="${root:-/}" - <"$here/lorafix.sysusers"
    mkdir -p "${config%/*}" "$root/var/lib/lorafix"
    chmod 700 "$root/var/lib/lorafix"
    if [[ -e $config ]]; then
        accepts_config "$config" || refuse "mend $config, and run this again"
    elif [[ -n $given_config ]]; then
        accepts_config "$given_config" || refuse "mend $given_config, and run this again"
        install -m 600 -- "$given_config" "$config"
    else
        "$release/bin/lorafix" init --config "$config" --no-steps "${init_options[@]}"
    fi
    if ((EUID == 0)); then
        chown -h "$(awk -F: '$1 == "lorafix" {print $3 ":" $4}' "$root/etc/passwd")" \
            "${config%/*}" "$config" "$root/var/lib/lorafix"
    fi
}

switch_to() {
    local name mode
    for name in "${!places[@]}"; do
        mode=644
        [[ $name != *.sh ]] || mode=755
        install -D -m "$mode" "$1/systemd/$name" "${places[$name]}.new"
        sync "${places[$name]}.new"
        mv -f "${places[$name]}.new" "${places[$name]}"
    done
    sync --file-system "$1"
    ln -sfn "releases/${1##*/}" "$home/current.new"
    mv -fT "$home/current.new" "$home/current"
    if booted; then
        systemctl daemon-reload
        # The rules must also reach a modem that is already plugged in. A container has no udev.
        { udevadm control --reload && udevadm trigger --subsystem-match=tty; } || true
    fi
}

# Runs on every exit but the successful one.
undo() {
    local status=$?
    set +e
    if [[ $(readlink -f "$home/current") == "$release" && -z $previous ]]; then
        echo "The installation is incomplete; run this again." >&2
        exit "$status"
    fi
    if [[ -n $switching && -n $previous ]]; then
        switch_to "$previous"
        ((${#running[@]} == 0)) || systemctl restart "${running[@]}"
    fi
    [[ $(readlink -f "$home/current") == "$release" ]] || rm -rf -- "$release"
    [[ -z $previous ]] || echo "The upgrade failed. The version from before is still installed." >&2
    exit "$status"
}

restart_running() {
    local name started
    for name in "${running[@]}"; do
        # A restart returns once the service says that it is ready. One that then dies has another process.
        systemctl restart "$name" && started=$(systemctl show --property=MainPID --value "$name") &&
            sleep 3 && [[ $started != 0 && $(systemctl show --property=MainPID --value "$name") == "$started" ]] &&
            continue
        echo "Error: $name does not run after the upgrade; journalctl -u $name says why" >&2
        return 1
    done
}

# A first installation, or --node on a gateway. An upgrade leaves a disabled service disabled.
enable_unit() {
    if [[ -z $unit ]]; then
        [[ ! -e $home/.enabled ]] || return 0
        unit=lorafix.service
    elif enabled lorafix.service; then
        systemctl --root="${root:-/}" --quiet disable lorafix.service
    fi
    systemctl --root="${root:-/}" --quiet enable "$unit"
    touch "$home/.enabled"
}

check_prerequisites
install -d "$home/releases"
home=$(realpath -- "$home")
exec 9>"$home/.lock"
flock --nonblock 9 || refuse "another installation is running"

previous='' switching='' running=()
[[ ! -d $home/current ]] || previous=$(readlink -f "$home/current")
release=$(mktemp -d "$home/releases/$(date +%Y%m%d)-XXXX")
trap undo EXIT
trap 'exit 1' HUP INT TERM

build_release
for name in lorafix.service lorafix-node.service; do
    if booted && systemctl --quiet is-active "$name"; then running+=("$name"); fi
done
add_user_and_config
switching=yes
switch_to "$release"
restart_running
enable_unit
trap - EXIT

for old in "$home"/releases/*; do
    [[ $old == "$release" || $old == "$previous" ]] || rm -rf -- "$old"
done

echo "Installed $("$release/bin/lorafix" --version)."
if ((${#running[@]})); then
    echo "Restarted ${running[*]}."
elif [[ $unit == lorafix.service ]] && grep -qE '^kind *= *.(chirpstack|things-stack)' "$config"; then
    cat <<'END'

The service starts at every boot from now on. Next:
  sudo lorafix check --listen 60    (make a device send meanwhile)
  sudo systemctl start lorafix
END
elif [[ $unit == lorafix.service ]]; then
    cat <<'END'

The service starts at every boot from now on. Next:
  sudo lorafix init --join /etc/lorafix/config.toml --board NAME ...    (a folder for each board)
  sudo systemctl start lorafix
  sudo lorafix edit     (place the anchors on the page)
  sudo lorafix check
END
elif [[ -n $unit ]]; then
    cat <<'END'

The service starts at every boot from now on. Next:
  sudo lorafix check --listen 40
  sudo systemctl start lorafix-node
END
fi
