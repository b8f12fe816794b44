#!/bin/sh
# Stands in for the binary. With PANIC set, a task of the test program $TESTS panics first.
[ -z "$PANIC" ] || "$TESTS" --exact binary::a_task_panics --ignored --nocapture >/dev/null
exec "$BINARY" "$@"
