#!/bin/sh
# Makes configure from a git checkout. A release tarball already has it.
set -e
cd "$(dirname "$0")"
exec autoreconf --install
