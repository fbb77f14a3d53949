package fleet

import (
	"context"

	"github.com/routerd-iso/routerd-iso/bootstrap/bundle"
	"github.com/routerd-iso/routerd-iso/bootstrap/diag"
	"github.com/routerd-iso/routerd-iso/builder/internal/imagecheck"
	"github.com/routerd-iso/routerd-iso/internal/code"
)

// target is the image that a fleet's configs are checked against.
type target struct {
	*imagecheck.Image
	defaultConfig imagecheck.Config
}

// openTarget returns nil if there is none.
func openTarget(ctx context.Context, opts Options) (*target, error) {
	if opts.Image == "" {
		return nil, nil
	}
	image, err := imagecheck.Open(ctx, opts.Image, opts.CacheDir)
	if err != nil {
		return nil, err
	}
	return &target{image, imagecheck.NewConfig(opts.Image+"(default_config)", &bundle.Bundle{Config: image.DefaultConfig})}, nil
}

// software holds a valid node's user-data against the image, or the standard one if there is none.
func (t *target) software(c *checker, p *prepared) (problems diag.List) {
	var image *imagecheck.Image
	if t != nil {
		image = t.Image
	}
	for _, problem := range image.Software("", &p.seed.Document.Config) {
		problems = append(problems, c.at("user_data", problem))
	}
	return problems
}

// check holds the config that a valid node is to run against the image. While its
// user-data is encrypted and unread, only routerd has a say.
func (t *target) check(ctx context.Context, c *checker, p *prepared) diag.List {
	if t == nil {
		return nil
	}
	c.checkTrust("delivery", t.Info)
	switch node := &p.seed.Document.Config; {
	case p.source != nil && c.problems.Has(code.EncryptedInput):
		return p.source.locate(t.Validate(ctx, p.source.forImage))
	case p.source != nil:
		return p.source.locate(t.Check(ctx, p.source.forImage, node))
	case node.Routerd.Pointer.URL != "" || c.Delivery == byFollow && c.ConfigURL != "":
		return diag.List{c.at("config_url", diag.Problem{
			Code: code.ConfigUnchecked, Severity: diag.Info, Message: "a config at config_url is not checked against the image",
			Hint: "run 'routerd-iso explain --fetch --image' on the node's seed",
		})}
	case c.Config == "" && t.DefaultConfig != nil:
		return t.Check(ctx, t.defaultConfig, node)
	}
	return nil
}
