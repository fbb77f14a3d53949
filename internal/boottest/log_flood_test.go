//go:build system && slow

package boottest

import "testing"

func TestALogFloodNeitherStopsNorHidesTheRouter(t *testing.T) {
	t.Parallel()
	n := newTrialNode(t, "")
	n.want("systemctl is-active live-log; findmnt -no FSTYPE /var/log; ls -d /var/log/apt", "active\ntmpfs\n/var/log/apt")
	routerd := n.sh("systemctl show -P InvocationID routerd")

	// Without a limit the file would take all the room of /.
	n.want("cat /dev/zero 2>&1 >/var/log/flood.log | grep -o 'No space left'", "No space left")
	n.sh("head -c 8M /dev/zero >/etc/room; rm /etc/room")

	// The vacuum does at once what a flood does in hours.
	n.sh("systemd-run --wait --unit flood seq 30000; journalctl --sync")
	n.sh(`test "$(journalctl -q -o cat -u flood | wc -l)" -lt 15000`)
	n.sh("journalctl --rotate; sleep 2; journalctl --vacuum-time=1s")
	n.want("journalctl -q -b -o cat -u routerd-bootstrap | grep result= || true", "")
	n.sh("grep result=ok /run/routerd-bootstrap/log")

	n.ask("refresh", 0)
	n.wantOK("tried")
	n.want("systemctl show -P InvocationID routerd; systemctl --failed --no-legend", routerd)
}
