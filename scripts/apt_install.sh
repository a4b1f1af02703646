#!/bin/sh
# Installs Debian packages quietly, if that is possible without a password.
sudo=""
[ "$(id -u)" = 0 ] || sudo="sudo --non-interactive"
{ $sudo apt-get update -qq && $sudo apt-get install -y -qq --no-install-recommends "$@"; } >/dev/null 2>&1
