package enroll

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/source"
	"labctl.invalid/labctl.git/inventory"
)

// fleet manages Elastic Agents through Kibana. A range has one agent policy,
// and each of its agents is tagged with its host's name.
type fleet struct {
	api      api
	spec     *inventory.Range
	policyID string
}

func newFleet(spec *inventory.Range) (Server, error) {
	transport, err := search.NewTransport(*spec.SIEM.Kibana)
	if err != nil {
		return nil, fmt.Errorf("siem.kibana: %w", err)
	}
	return &fleet{api{"Fleet", transport}, spec, Group(spec)}, nil
}

func (f *fleet) do(ctx context.Context, method, target string, in, out any) error {
	err := f.api.do(ctx, method, "/api/fleet"+target, http.Header{"Kbn-Xsrf": {"true"}}, in, out)
	if refusedWith(err, http.StatusUnauthorized) {
		err = fmt.Errorf("%w; check the account in siem.kibana", err)
	}
	return err
}

func (f *fleet) Prepare(ctx context.Context) error {
	if err := f.do(ctx, http.MethodPost, "/setup", nil, nil); err != nil {
		return err
	}
	if err := f.preparePolicy(ctx); err != nil {
		return err
	}
	if err := f.prepareIntegrations(ctx); err != nil {
		return err
	}
	return f.prepareDefend(ctx)
}

// preparePolicy leaves a policy that is right untouched, because each edit
// raises its revision beyond the one that the snapshots hold.
func (f *fleet) preparePolicy(ctx context.Context) error {
	server, output, err := f.routes(ctx)
	if err != nil {
		return err
	}
	wanted := object{
		"name": f.policyID, "namespace": source.Namespace(f.spec.Name),
		"fleet_server_host_id": server.reference(), "data_output_id": output.reference(),
	}
	var present struct{ Item object }
	err = f.do(ctx, http.MethodGet, "/agent_policies/"+f.policyID, nil, &present)
	if refusedWith(err, http.StatusNotFound) {
		wanted["id"] = f.policyID
		return f.do(ctx, http.MethodPost, "/agent_policies", wanted, nil)
	} else if err != nil {
		return err
	}
	for key, value := range wanted {
		if present.Item[key] != value {
			return f.do(ctx, http.MethodPut, "/agent_policies/"+f.policyID, wanted, nil)
		}
	}
	return nil
}

type fleetAgent struct {
	ID, Status string
	Active     bool
	Tags       []string
	PolicyID   string `json:"policy_id"`
	Revision   int    `json:"policy_revision"`
	Agent      struct{ Version string }
	Components []struct{ Type, Status, Message string }
}

func (a fleetAgent) trouble(revision int) string {
	if a.Status != "online" {
		return "Fleet gives the agent's status as " + a.Status
	}
	if a.Revision < revision {
		return fmt.Sprintf("the agent has revision %d of the policy, not %d", a.Revision, revision)
	}
	for _, component := range a.Components {
		if component.Type == "endpoint" && component.Status == "HEALTHY" {
			return ""
		} else if component.Type == "endpoint" {
			return fmt.Sprintf("Defend is %s: %s", component.Status, component.Message)
		}
	}
	return "the agent does not run Defend yet"
}

func (f *fleet) Agents(ctx context.Context) ([]Agent, error) {
	var policy struct{ Item struct{ Revision int } }
	if err := f.do(ctx, http.MethodGet, "/agent_policies/"+f.policyID, nil, &policy); refusedWith(err, http.StatusNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	listed, err := ofPolicy[fleetAgent](ctx, f, "/agents", url.Values{"showInactive": {"true"}})
	var agents []Agent
	for _, a := range listed {
		if !a.Active || a.PolicyID != f.policyID {
			continue
		}
		agent := Agent{ID: a.ID, Version: a.Agent.Version, Trouble: a.trouble(policy.Item.Revision)}
		for _, tag := range a.Tags {
			if host, ours := strings.CutPrefix(tag, HostTag); ours {
				agent.Host = host
			}
		}
		agents = append(agents, agent)
	}
	return agents, err
}

// HostTag begins the tag that an Elastic Agent enrols with. Its host's name follows.
const HostTag = "labctl-host-"

// ofPolicy reads every page of the policy's part of a list.
func ofPolicy[T any](ctx context.Context, f *fleet, path string, query url.Values) (items []T, err error) {
	query.Set("kuery", "policy_id:"+strconv.Quote(f.policyID))
	query.Set("perPage", strconv.Itoa(pageSize))
	for page := 1; ; page++ {
		var answer struct {
			Items []T
			Total int
		}
		query.Set("page", strconv.Itoa(page))
		if err = f.do(ctx, http.MethodGet, path+"?"+query.Encode(), nil, &answer); err != nil {
			return nil, err
		}
		if items = append(items, answer.Items...); len(answer.Items) == 0 || len(items) >= answer.Total {
			return items, nil
		}
	}
}

func (f *fleet) Secret(ctx context.Context, _ string) (string, error) {
	type key struct {
		Token    string `json:"api_key"`
		PolicyID string `json:"policy_id"`
		Active   bool
	}
	keys, err := ofPolicy[key](ctx, f, "/enrollment_api_keys", url.Values{})
	if err != nil {
		return "", err
	}
	for _, k := range keys {
		if k.Active && k.PolicyID == f.policyID {
			return k.Token, nil
		}
	}
	var made struct{ Item key }
	err = f.do(ctx, http.MethodPost, "/enrollment_api_keys", object{"policy_id": f.policyID}, &made)
	return made.Item.Token, err
}

func (f *fleet) Remove(ctx context.Context, id string) error {
	return unlessMissing(f.do(ctx, http.MethodPost, "/agents/"+url.PathEscape(id)+"/unenroll", object{"revoke": true}, nil))
}

// Dismantle relies on Fleet to delete the policy's integrations and tokens with it.
func (f *fleet) Dismantle(ctx context.Context) error {
	return unlessMissing(f.do(ctx, http.MethodPost, "/agent_policies/delete", object{"agentPolicyId": f.policyID}, nil))
}

func unlessMissing(err error) error {
	if refusedWith(err, http.StatusNotFound) {
		return nil
	}
	return err
}
