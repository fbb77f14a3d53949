package validate

import (
	"path/filepath"

	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/internal/code"
	"github.com/routerd-iso/routerd-iso/internal/fleetdir"
	"github.com/routerd-iso/routerd-iso/internal/order"
)

// order checks an order as its node would, and the files beside it that it names.
func (r *Result) order(data []byte) {
	o, err := order.Parse(data)
	if r.fail(err); err != nil {
		return
	}
	node := order.Follower{Hostname: o.Node, TrustedKeys: r.on.Keys}
	if image := r.on.image; image != nil && len(image.Info.TrustedKeys) > 0 {
		node.TrustedKeys = image.Info.TrustedKeys
	}
	if len(node.TrustedKeys) == 0 {
		r.fail(diag.Warningf(code.ConfigUnchecked, "the signature is not checked").WithHint("pass the public key as --key"))
	} else {
		_, err = node.Open(data, nil)
		r.fail(err)
	}
	if filepath.Base(r.File) != order.FileName {
		return
	}
	if err := (fleetdir.Files{}).Check(filepath.Dir(r.File), o); err != nil {
		r.fail(diag.Warningf(code.OrderInvalid, "%v", err).WithHint("if this is the folder that nodes read, run 'routerd-iso fleet' again"))
	}
}
