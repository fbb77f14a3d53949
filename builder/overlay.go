package builder

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/routerd-iso/routerd-iso/bootstrap/imageinfo"
	"github.com/routerd-iso/routerd-iso/builder/distro"
	"github.com/routerd-iso/routerd-iso/builder/download"
	"github.com/routerd-iso/routerd-iso/builder/layer"
	"github.com/routerd-iso/routerd-iso/overlay"
)

func (b *build) buildOverlay(ctx context.Context) error {
	o, err := b.overlayOptions(ctx)
	if err != nil {
		return err
	}
	tree, err := overlay.Tree(o)
	if err != nil {
		return err
	}
	b.info, b.overlayFiles = o.Info, tree.Files()
	if private := overlay.Private(b.overlayFiles); len(private) > 0 && !o.FixedModes {
		b.Report.Notef("only root can read %d of the overlays' files on the node, such as /%s; if a umask did that, run chmod -R a+rX, or set 'overlay_modes: fixed'", len(private), private[0])
	}
	stored := b.layerOptions(upperLevel)
	b.overlay, err = b.cached(ctx, overlayRecipe, []any{stored, b.overlayFiles}, func(dir, _ string) error {
		return writeLayer(ctx, dir, stored, tree.Fill)
	})
	return err
}

func (b *build) overlayOptions(ctx context.Context) (overlay.Options, error) {
	o := overlay.Options{
		Bootstrap: b.bootstrap.Source, Release: b.release(), DefaultConfig: b.defaultConfig,
		Target: b.selection.Target, Mirrors: b.nodeMirrors(ctx), Features: b.Spec.Features, Dirs: b.Spec.Overlay,
		FixedModes: b.Spec.OverlayModes == "fixed", PrivatePaths: b.Spec.OverlayPrivate,
	}
	if err := b.base.ReadJSON(layer.IndexFile, &o.Base); err != nil {
		return o, err
	}
	if b.payloadInfo != nil {
		o.PayloadUnits = b.payloadInfo.Units
		if err := b.payload.ReadJSON(layer.IndexFile, &o.Payload); err != nil {
			return o, err
		}
	}
	info, err := json.MarshalIndent(imageinfo.Info{
		Format: imageinfo.Format, Name: b.Spec.Name, Release: b.release(), Built: b.Time, LoginUser: b.Spec.LoginUser,
		TrustedKeys: b.trustedKeys, RequireSignature: b.Spec.RequireSignature, HasRouterd: b.payloadInfo != nil,
	}, "", "  ")
	o.Info = slices.Concat(info, []byte("\n"))
	return o, err
}

func (b *build) release() string { return cmp.Or(b.Spec.Release, b.Time.Format("v20060102")) }

// nodeMirrors prefers the distribution's usual mirror to the one that this build
// fetched from, so that any mirror gives the same image.
func (b *build) nodeMirrors(ctx context.Context) distro.Mirrors {
	m, err := b.selection.Target.Mirrors(ctx, distro.Mirrors{Main: b.Spec.NodeMirror})
	if err != nil {
		m, err = b.mirrors()
	}
	m = distro.Mirrors{Main: download.Redact(m.Main), Security: download.Redact(m.Security)}
	if err != nil || !strings.HasPrefix(m.Main, "http") {
		b.Report.Warnf("apt on the node has no mirror; set node_mirror")
		return distro.Mirrors{}
	}
	return m
}
