#!/bin/sh
# Boots the site with new keys. What follows the image goes to `routerd-iso lab`.
set -eu

image=${1:?usage: start.sh IMAGE [flags] [-- COMMAND...]}
shift
site=$(dirname -- "$0")
work=${SITE_OUT:-out/site}
umask 077

# A WireGuard key is the last 32 bytes of an X25519 key as OpenSSL writes it.
wireguard_key() { printf '%s\n' "$1" | openssl pkey ${2:+"$2"} -outform DER | tail -c 32 | base64; }

gateway_key=$(openssl genpkey -algorithm X25519)
branch_key=$(openssl genpkey -algorithm X25519)
ipsec_key=$(openssl rand -hex 32)

write_node() {
	mkdir -p "$work/$1/secrets"
	wireguard_key "$2" >"$work/$1/secrets/wg0.key"
	sed -f - "$site/$1/router.yaml" >"$work/$1/router.yaml" <<-END
		s|@GATEWAY_PUBLIC_KEY@|$(wireguard_key "$gateway_key" -pubout)|
		s|@BRANCH_PUBLIC_KEY@|$(wireguard_key "$branch_key" -pubout)|
		s|@IPSEC_KEY@|$ipsec_key|
	END
}

# cp refuses to copy a file onto itself, which keeps the site's own files from harm.
mkdir -p "$work/fleet/www"
cp "$site/fleet.yaml" "$work/fleet.yaml"
write_node gateway "$gateway_key"
write_node branch "$branch_key"
echo 'hello from outside' >"$work/fleet/www/hello"

exec routerd-iso lab "$work/fleet.yaml" --image "$image" -o "$work/fleet" "$@"
