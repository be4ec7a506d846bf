#!/bin/sh
# Installs the two programs that the review tests drive, unless they are there already.
set -eu

# FiftyOne's installer downloads a MongoDB of its own, but not on every system or network.
if ! command -v mongod >/dev/null && ! ls .venv/lib/python*/site-packages/fiftyone/db/bin/mongod >/dev/null 2>&1; then
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "The tests need MongoDB. Put mongod on PATH, or install micromamba and run this again." >&2
        exit 1
    }
    "$conda" create --yes --quiet --prefix "$PWD/.tools/mongodb" --channel conda-forge mongodb=8.0
fi

if ! command -v chromium >/dev/null; then
    if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium
    else
        .venv/bin/playwright install chromium
    fi
fi
