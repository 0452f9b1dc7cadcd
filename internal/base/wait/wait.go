// Package wait holds the pause that every retry loop needs.
package wait

import (
	"context"
	"time"
)

// For returns nil after d, or ctx's cause if that ends first.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
