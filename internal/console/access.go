package console

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/gateway"
)

// JoinPath returns the path of the link that has a secret.
func JoinPath(secret string) string { return "/join/" + secret }

// cookieName differs between ranges, and between consoles that replay one, since a browser shares cookies among a host's ports.
func (c *Console) cookieName() string {
	if c.replaying() {
		return fmt.Sprintf("labctl-replay-%.8x", sha256.Sum256([]byte(c.config.Links.path)))
	}
	return "labctl-" + c.config.Spec.Name
}

// join moves a link's secret into a cookie, and so out of the address bar and of scripts' reach.
func (c *Console) join(w http.ResponseWriter, r *http.Request) {
	secret := r.PathValue("secret")
	link := c.config.Links.find(secret)
	if link == nil {
		sendPage(w, http.StatusUnauthorized, "denied.html")
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: c.cookieName(), Value: secret, Path: "/", Expires: link.Expires,
		HttpOnly: true, Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https", SameSite: http.SameSiteLaxMode,
	})
	w.Header().Set("Location", "../") // It stays relative, as the console may be served under a prefix.
	w.WriteHeader(http.StatusSeeOther)
}

func (c *Console) servePage(w http.ResponseWriter, r *http.Request) {
	link := c.signedIn(r)
	if link == nil {
		sendPage(w, http.StatusUnauthorized, "denied.html")
		return
	}
	sendPage(w, http.StatusOK, pageOf(link))
}

func sendPage(w http.ResponseWriter, status int, name string) {
	page, _ := web.ReadFile("web/" + name) // It is embedded.
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	w.Write(page)
}

// signedIn returns the link in a request's cookie, or nil.
func (c *Console) signedIn(r *http.Request) *Link {
	cookie, err := r.Cookie(c.cookieName())
	if err != nil {
		return nil
	}
	return c.config.Links.find(cookie.Value)
}

// sameOrigin reports whether a request comes from the console's own pages, or from no browser.
func sameOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return false
	}
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err == nil && (origin.String() == "" || strings.EqualFold(origin.Host, r.Host))
}

// allow passes on the requests of people who have at least a role.
func (c *Console) allow(least Role, next func(http.ResponseWriter, *http.Request, *Link)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch link := c.signedIn(r); {
		case !sameOrigin(r):
			sendError(w, fail(http.StatusForbidden, "requests from another origin are refused"))
		case link == nil:
			sendError(w, fail(http.StatusUnauthorized, "the link is missing, has expired or was revoked"))
		case !link.Role.includes(least):
			sendError(w, fail(http.StatusForbidden, "an %s may not do this", link.Role))
		default:
			if err := c.checkMeant(r, link); err != nil {
				sendError(w, err)
				return
			}
			next(w, r, link)
		}
	})
}

// asGateway serves the gateway's routes to whoever gives a link's secret as the
// token. The epoch's own token never leaves the server, so revoking the link is enough.
func (c *Console) asGateway() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if link := c.config.Links.find(secret); link != nil {
			session, err := c.session(link)
			if err != nil {
				sendError(w, err)
				return
			}
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer "+session.Token())
		}
		c.gateways.ServeHTTP(w, r)
	})
}

func (c *Console) serveIssue(_ *Link, r *http.Request) (any, error) {
	var request struct {
		Name    string
		Role    Role
		Minutes int32
	}
	if err := gateway.DecodeBody(r, &request); err != nil {
		return nil, err
	}
	link, secret, err := c.config.Links.Invite(request.Name, request.Role, time.Duration(min(max(request.Minutes, 0), 1e6))*time.Minute)
	if err != nil {
		return nil, err
	}
	c.notify()
	return map[string]any{"link": link.public(), "path": JoinPath(secret)}, nil
}

func (c *Console) serveRevoke(_ *Link, r *http.Request) (any, error) {
	defer c.notify()
	return done, c.config.Links.Revoke(r.PathValue("id"))
}

// failure is an error with the HTTP status that it deserves.
type failure struct {
	status int
	error
}

func fail(status int, format string, args ...any) error {
	return failure{status, fmt.Errorf(format, args...)}
}

// done is the reply to a request that has nothing to return.
var done = map[string]bool{"ok": true}

// answer sends what handle returns as JSON.
func answer(handle func(*Link, *http.Request) (any, error)) func(http.ResponseWriter, *http.Request, *Link) {
	return func(w http.ResponseWriter, r *http.Request, link *Link) {
		reply, err := handle(link, r)
		if err != nil {
			sendError(w, err)
			return
		}
		gateway.WriteJSON(w, http.StatusOK, reply)
	}
}

func sendError(w http.ResponseWriter, err error) {
	status := gateway.Status(err)
	if known, ok := errors.AsType[failure](err); ok {
		status = known.status
	}
	gateway.WriteJSON(w, status, map[string]any{"ok": false, "error": err.Error()})
}
