#!/bin/sh
# The simulator renders without a display through OSMesa. Install it, or say how to.
set -eu
if PATH="$PATH:/sbin:/usr/sbin" ldconfig -p | grep -q libOSMesa; then
    exit 0
fi
if ! "$(dirname "$0")/apt_install.sh" libosmesa6; then
    echo "The simulator needs OSMesa. Run: sudo apt-get update && sudo apt-get install libosmesa6" >&2
    exit 2
fi
