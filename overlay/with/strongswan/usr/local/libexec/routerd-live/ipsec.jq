# Turns routerd's list of resources into swanctl's settings, with the names and the
# default proposals that routerd uses, so that its next apply changes nothing.

def proposals($default): if length > 0 then join(",") else $default end;
def quoted: "\"" + (gsub("(?<c>[\\\\\"])"; "\\\(.c)") | gsub("\n"; "\\n")) + "\"";

.items[]? | select(.kind == "IPsecConnection") | .name as $name | .spec |
"connections {
\($name) {
local_addrs = \(.localAddress)
remote_addrs = \(.remoteAddress)
proposals = \(.phase1Proposals | proposals("aes256-sha256-modp2048"))
local { \(if .certificateRef then "certs = \(.certificateRef)" else "auth = psk" end)
}
remote { auth = \(if .certificateRef then "pubkey" else "psk" end)
}
children { net {
local_ts = \(.leftSubnet)
remote_ts = \(.rightSubnet)
esp_proposals = \(.phase2Proposals | proposals("aes256-sha256"))
start_action = trap
} } } }",
(select(.preSharedKey) | "secrets { ike-\($name) {
id-1 = \(.localAddress | quoted)
id-2 = \(.remoteAddress | quoted)
secret = \(.preSharedKey | quoted)
} }")
