package console

import (
	"context"
	"io"
	"net/http"

	"labctl.invalid/labctl.git/internal/base/rfb"
)

// serveDesktop joins a WebSocket to a host's screen. The page speaks VNC without
// a password: the one that the hypervisor wants stays on the server.
func (c *Console) serveDesktop(w http.ResponseWriter, r *http.Request, link *Link) {
	c.bypass(w, r, link, true, func(ctx context.Context, host string, page *viewer) error {
		screen, err := c.site.Screen(ctx, host)
		if err != nil {
			return err
		}
		defer screen.Close()
		context.AfterFunc(ctx, func() { screen.Close() })
		if err := rfb.Admit(page, ""); err != nil {
			return err
		}
		// However either copy ends, the screen has gone.
		go func() {
			defer screen.Close()
			_, _ = io.Copy(screen, page)
		}()
		_, _ = io.Copy(page, screen)
		return nil
	})
}
