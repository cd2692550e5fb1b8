# PID 1 of a world. Arguments: `mount`, `ip`, the world's folder, the place where it is to appear,
# the pairs of a folder to keep in sight and its mount point, `--`, and the command to run.
set -e
mount=$1 ip=$2 folder=$3 place=$4
shift 4
"$ip" link set lo up
while [ "$1" != -- ]; do
    "$mount" --rbind "$1" "$2"
    shift 2
done
shift
"$mount" --rbind "$folder" "$place"
"$mount" --rbind "$place/tmp" /tmp
# No exec: while the shell waits it also reaps orphans, and its exit ends every other process.
"$@"
exit
