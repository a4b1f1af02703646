#!/bin/sh
# Installs the Debian or Ubuntu packages that this machine lacks for the given needs, or says how to.
# The needs are venv, graphics, usb, compiler and browser. PYTHON names the interpreter.
set -eu
python=${PYTHON:-python3}
PATH=$PATH:/sbin:/usr/sbin

if ! version=$($python -c 'import sys; print("%d.%d" % sys.version_info[:2])'); then
    echo "ami needs Python 3.10 to 3.12. Install it, or name it, as in: make demo PYTHON=python3.12" >&2
    exit 2
fi

has_library() { ldconfig -p | grep -q "$1"; }
has_program() { command -v "$1" >/dev/null; }
has_headers() { [ -e "$($python -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ]; }

packages_for() {
    case $1 in
    venv) $python -c 'import ensurepip' 2>/dev/null || echo "python$version-venv" ;;
    graphics) has_library libOSMesa || echo libosmesa6 ;;
    usb) has_library libusb-1.0 || echo libusb-1.0-0 ;;
    compiler)
        has_program g++ || echo g++
        has_headers || echo "python$version-dev"
        ;;
    browser) has_program chromium || has_program chromium-browser || has_program google-chrome || echo chromium ;;
    *) echo "'$1' is no need that this script knows." >&2 && exit 2 ;;
    esac
}

missing=$(for need; do packages_for "$need"; done)
[ -n "$missing" ] || exit 0
# shellcheck disable=SC2086
set -- $missing

echo "Installing $*"
sudo=""
[ "$(id -u)" = 0 ] || sudo="sudo --non-interactive"
export DEBIAN_FRONTEND=noninteractive
# apt runs only once at a time, so this waits for our own other runs and for the system's updates.
apt="flock --close /etc $sudo apt-get -qq -o DPkg::Lock::Timeout=300"
if ! log=$({ $apt update && $apt install -y --no-install-recommends "$@"; } 2>&1); then
    echo "$log" | tail -n 5 >&2
    echo "That did not work. Run: sudo apt-get update && sudo apt-get install $*" >&2
    exit 2
fi
