# Sourced by the scripts that set retention. It turns TRACE_RETENTION, such as 720h, into $hours.
hours=${TRACE_RETENTION%h}
case $TRACE_RETENTION in
0* | h | *[!0-9]*h | *[!h] | '')
    echo "Under compose, TRACE_RETENTION must be a positive number of hours, such as 720h." >&2
    exit 1
    ;;
esac
