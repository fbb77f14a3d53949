#!/bin/sh
# Starts routerd afresh on /run/try.yaml, and prints what is wrong, one thing a line.
# The arguments are the links that the config expects to find.
set -u
api() { curl -sf --unix-socket /run/routerd/routerd-status.sock http://routerd/api/control.routerd.net/v1alpha1/status; }

forget_last_config() {
	made=$(grep -ls 'Managed by routerd' /etc/systemd/system/routerd-*.service)
	# shellcheck disable=SC2046,SC2086
	systemctl stop 'routerd-self-restart-*' routerd keepalived $(for unit in $made; do basename "$unit"; done)
	# shellcheck disable=SC2086
	rm -rf $made /var/lib/routerd/* /run/routerd/*.sock /run/routerd/*.nft* /run/routerd/*/* /etc/keepalived/keepalived.conf
	systemctl reset-failed
	nft flush ruleset
	for link in /sys/devices/virtual/net/*; do echo "link delete ${link##*/}"; done | ip -force -batch -
}

# wait_for_first_pass gives up if routerd exits.
wait_for_first_pass() {
	pid=$(systemctl show -P MainPID routerd)
	until [ -S /run/routerd/routerd-status.sock ]; do
		[ -d "/proc/$pid/fd" ] || { echo "routerd exited: $(journalctl -q -o cat -n 1 "_PID=$pid")" && return 1; }
		sleep 2
	done
}

failing() {
	api | jq -r '.status | (.controllers[] | select(.currentError) | "controller \(.name): \(.lastError)"),
		(.resourcePhaseIssues[]? | select(.phase == "Error") | "resource \(.kind)/\(.name): \(.reason) \(.message)") | gsub("\n"; " ")' ||
		echo "routerd gave no status"
}

forget_last_config >/dev/null 2>&1
for link; do printf 'link add %s up type veth\nlink set veth%d up\n' "$link" $((n = ${n:--1} + 1)); done | ip -force -batch -
install -m 600 /run/try.yaml /usr/local/etc/routerd/router.yaml
since=$(date +%s)
systemctl start routerd
if wait_for_first_pass; then
	# The first pass starts helpers, and asks them before they can answer.
	for _ in 1 2 3 4 5; do
		found=$(failing)
		case $found in *'dial unix'*) sleep 4 ;; *) break ;; esac
	done
	[ -z "$found" ] || echo "$found"
fi
systemctl list-units --plain --no-legend --state=failed,auto-restart | while read -r unit _; do
	echo "unit $unit: $(journalctl -q -o cat --since "@$since" "_SYSTEMD_UNIT=$unit" | tail -n 1)"
done
# What the host refuses is a fault even where routerd only logs it.
journalctl -q -o cat --since "@$since" -u 'routerd*' -u keepalived |
	grep -iE 'not found|not permitted|permission denied|not supported|read-only file|unknown device type|apt-get' |
	sed -E 's/^[0-9/]+ [0-9:]+ //; s/ (duration|trigger|cursor)=[^ ]*//g; s/^/log: /' | sort -u
sed 's/^/apt-get /' /run/apt-was-run
: >/run/apt-was-run
systemctl stop routerd
