package fleet

import (
	"bytes"
	"cmp"
	"io/fs"
	"path"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/bootstrap/userdata"
	"github.com/routerd-iso/routerd-iso/builder/pack"
	"github.com/routerd-iso/routerd-iso/builder/seed"
	"github.com/routerd-iso/routerd-iso/builder/sign"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/nodekey"
)

// deliver adds the node's bundle and config disk, and returns the pointer for its seed.
func (c *checker) deliver(p *prepared) userdata.Pointer {
	disk := &seed.ConfigDisk{Files: map[string][]byte{}}
	if b := p.source; b != nil && userdata.CheckHostname(c.Hostname) == nil {
		for _, problem := range pack.CheckNode(b.Metadata, c.Hostname) {
			c.report("config", problem)
		}
		if c.Delivery != byURL && c.Delivery != byFollow {
			disk, p.config = seed.NewConfigDisk(&b.Bundle), &fleetdir.Config{SHA256: bundle.Digest(b.Config), Size: len(b.Config)}
		} else if c.run.baseURL != "" {
			c.publish(p, *b)
		}
	}
	if p.hostKey.private != nil {
		disk.Files[nodekey.DiskPath(c.Hostname)] = p.hostKey.private
	}
	if len(disk.Files) > 0 {
		c.addDisk(p, disk)
	}
	return c.pointer(p)
}

func (c *checker) addDisk(p *prepared, disk *seed.ConfigDisk) {
	image, err := disk.Encode(seed.ISO)
	if err != nil {
		c.fail("config", err.Error(), "")
	}
	p.files, p.ConfigDisk = append(p.files, file{path.Join(c.Hostname, configISO), image, private}), true
}

func (c *checker) pointer(p *prepared) (pointer userdata.Pointer) {
	switch {
	case c.Delivery == byFollow:
		return c.followPointer()
	case p.config != nil && p.config.URL != "":
		if pointer.URL, pointer.SHA256 = p.config.URL, p.config.SHA256; p.config.Signed {
			pointer.PublicKey = c.run.Key.Public()
		}
	// A key under defaults is meant for the nodes that have a config_url.
	case c.Config == "" && (c.ConfigURL+c.ConfigSHA256+c.ConfigSignatureURL != "" || c.own("config_public_key")):
		return userdata.Pointer{URL: c.ConfigURL, SHA256: c.ConfigSHA256, PublicKey: c.publicKey(), SignatureURL: c.ConfigSignatureURL}
	}
	return pointer
}

// publish bundles the config for this node alone, under a name that is its digest.
func (c *checker) publish(p *prepared, b config) {
	mode, seal := c.protection(b, p.hostKey)
	b.Metadata = bundle.Metadata{Node: c.Hostname, Version: cmp.Or(c.ConfigVersion, b.Metadata.Version)}
	// A date that moved with each commit would give every follower a new order.
	if c.Delivery == byURL {
		b.Metadata.Created = c.run.created
	}
	if c.ConfigVersion < 0 {
		c.fail("config_version", "config_version cannot be negative", "count up from 1")
		return
	}
	data, err := b.Encode(bundle.TarZstd)
	if err == nil && seal {
		data, p.sealed, err = c.seal(data, p.hostKey)
	}
	if err != nil {
		c.fail("config", err.Error(), "")
		return
	}
	p.config = &fleetdir.Config{SHA256: bundle.Digest(data), Size: len(data), Signed: c.run.Key != nil, Encrypted: seal}
	name := path.Join(c.Hostname, bundleName(p.config.SHA256, seal))
	p.config.URL = c.run.baseURL + "/" + name
	p.files = append(p.files, file{path.Join(fleetdir.WWW, name), bytes.Clone(data), mode}) // data has room for ten times as much.
	if p.config.Signed && c.Delivery == byURL {
		p.files = append(p.files, file{path.Join(fleetdir.WWW, name) + sign.Extension, c.run.Key.Sign(data, path.Base(name)), public})
	}
}

func bundleName(digest string, sealed bool) string {
	if sealed {
		return digest + "." + string(bundle.TarZstd) + ".age"
	}
	return digest + "." + string(bundle.TarZstd)
}

// protection says how a config goes into www/. A host key seals whatever may be
// secret. Without one, what is known to be secret goes there only when allowed,
// and what merely looks so earns a warning.
func (c *checker) protection(b config, key hostKey) (mode fs.FileMode, seal bool) {
	var secret string
	switch {
	case len(b.Secrets) > 0:
		secret = "config has secrets/"
	case b.wasEncrypted:
		secret = "config has an encrypted router.yaml"
	case b.inlineSecret == nil:
		return public, false
	}
	switch {
	case key.public != nil:
		return public, true
	case key.unread:
	case secret == "":
		c.problems = append(c.problems, b.inlineSecret...)
	case c.run.AllowSecrets:
		c.problems = append(c.problems, diag.Warningf(code.SecretsByURL, "www/ holds secrets").WithHint("serve it only over HTTPS and with access control"))
	default:
		c.report("config", diag.Errorf(code.SecretsByURL, "%s, which would be published in www/ as plain text", secret).
			WithHint("use delivery: disk, or pass --allow-secrets, or give the node a host key to encrypt it to: --make-host-keys"))
	}
	return private, false
}
