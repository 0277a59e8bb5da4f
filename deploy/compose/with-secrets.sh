#!/bin/sh
# Runs a command with its service's secrets in the environment, for images that read no file.
set -ae
. /run/threadkeep/env
exec "$@"
