#!/bin/sh
# The tests drive the operator page in Chromium. Install it, or say what is skipped without it.
if command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null; then
    exit 0
fi
"$(dirname "$0")/apt_install.sh" chromium || echo "The browser tests will be skipped. For them, install Chromium." >&2
