#!/bin/sh
# A rustc wrapper for conda-forge's older toolchain. It enables, in crew's crates, library features stabilized since.
case "${CARGO_PKG_NAME:-}" in
crew-* | dsh-crew)
    export RUSTC_BOOTSTRAP=1
    exec "$@" -A unknown-lints -A unused-features \
        '-Zcrate-attr=feature(result_option_map_or_default, string_from_utf8_lossy_owned)'
    ;;
*) exec "$@" ;;
esac
