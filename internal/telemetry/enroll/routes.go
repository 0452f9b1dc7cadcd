package enroll

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// route is a Fleet Server host or an output.
type route struct {
	ID       string   `json:"id"`
	Default  bool     `json:"is_default"`
	Hosts    []string `json:"hosts"`
	HostURLs []string `json:"host_urls"`

	// An output names its authority in one of three ways.
	Fingerprint string `json:"ca_trusted_fingerprint"`
	YAML        string `json:"config_yaml"`
	SSL         struct {
		Authorities []string `json:"certificate_authorities"`
	} `json:"ssl"`
}

// routes returns the Fleet Server host and the output whose addresses the VM
// firewall lets guests reach. An enrolled agent goes wherever its policy says.
func (f *fleet) routes(ctx context.Context) (server, output route, err error) {
	var setup struct {
		IsReady bool
		Missing []string `json:"missing_requirements"`
	}
	if err := f.do(ctx, http.MethodGet, "/agents/setup", nil, &setup); err != nil {
		return route{}, route{}, err
	}
	if !setup.IsReady {
		return route{}, route{}, fmt.Errorf("the Fleet set-up is not ready for agents: it lacks %s", strings.Join(setup.Missing, ", "))
	}
	if server, err = f.routeTo(ctx, "/fleet_server_hosts", "Fleet Server host", f.spec.SIEM.Defend.FleetServer); err == nil {
		output, err = f.routeTo(ctx, "/outputs", "output", f.spec.SIEM.Defend.Output)
	}
	return server, output, err
}

// routeTo prefers the default among the routes that have the address.
func (f *fleet) routeTo(ctx context.Context, path, kind string, address netip.AddrPort) (route, error) {
	var list struct{ Items []route }
	if err := f.do(ctx, http.MethodGet, path, nil, &list); err != nil {
		return route{}, err
	}
	usable := slices.DeleteFunc(list.Items, func(r route) bool { return r.schemeFor(address) == "" })
	if len(usable) == 0 {
		return route{}, fmt.Errorf("no %s has the address %s, and guests reach no other; add it under Fleet, Settings", kind, address)
	}
	return usable[max(0, slices.IndexFunc(usable, func(r route) bool { return r.Default }))], nil
}

// schemeFor returns http or https if the route has the address, and else "".
func (r route) schemeFor(address netip.AddrPort) string {
	for _, text := range slices.Concat(r.Hosts, r.HostURLs) {
		u, err := url.Parse(text)
		if err == nil && (u.Host == address.String() || u.Host == address.Addr().String() && address.Port() == 443) {
			return u.Scheme
		}
	}
	return ""
}

// reference is the route as a policy names it. Naming an output, even the
// default one, takes a paid licence.
func (r route) reference() any {
	if r.Default {
		return nil
	}
	return r.ID
}
