#!/bin/sh
# Prints what the process that ran it has around it. Its working directory and its environment are those of this shell.
env | grep -v '^_=' | sort
ls -A
ls -d /tmp/*-"$PPID".* /tmp/.*_pid"$PPID" 2>/dev/null
readlink /proc/"$PPID"/fd/* | grep '^/' | grep -v '^/proc/' | sort -u
grep -i 'dump\|sonde-j' /proc/"$PPID"/maps
grep '^SigIgn\|^TracerPid\|^Umask\|^Cpus_allowed:' /proc/"$PPID"/status
cat /proc/"$PPID"/limits
