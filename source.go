// Package labctl carries the source of labctl-guest, so that an installed labctl
// can build that program without a checkout. It has to lie at the module's
// root to embed go.mod.
package labctl

import "embed"

// GuestSource is a module in which ./cmd/labctl-guest builds.
//
//go:embed go.mod go.sum cmd/labctl-guest internal/guest/*.go internal/guestd
var GuestSource embed.FS
