// Package fabric runs a range's Terraform module, with Terraform or OpenTofu.
//
// The module runs where it lies, as a root module. Its state and its providers
// are kept with the range, so that copies of a range can share one module.
package fabric

import (
	"context"
	_ "embed" // for the shipped module
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/inventory"
)

//go:embed shipped/main.tf
var shipped []byte

// Module is one range's instance of a module.
type Module struct {
	inventory.Fabric
	// Dir is the folder for the state.
	Dir string
	// Env holds variables for the providers. Those of the process come first.
	Env map[string]string
}

// Program returns the path of the program that runs the module.
func (m Module) Program() (string, error) {
	if m.Binary != "" {
		return exec.LookPath(m.Binary)
	}
	for _, name := range []string{"terraform", "tofu"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("neither terraform nor tofu is on the PATH")
}

// run is one initialised use of the module.
type run struct {
	*tfexec.Terraform
	state *tfexec.StateOption
	vars  *tfexec.VarFileOption
	// temp is a private folder for this run's variables and plan.
	temp, planFile string
}

func (m Module) stateFile() string { return filepath.Join(m.Dir, "terraform.tfstate") }

func (m Module) with(ctx context.Context, use func(*run) error) error {
	program, err := m.Program()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(m.Dir, 0o700); err != nil {
		return err
	}
	if m.Module == inventory.Shipped {
		m.Module = filepath.Join(m.Dir, inventory.Shipped)
		if err := atomicfile.Write(filepath.Join(m.Module, "main.tf"), shipped, 0o600); err != nil {
			return err
		}
	}
	r := &run{state: tfexec.State(m.stateFile())} //nolint:staticcheck // a backend block would have to be the user's
	if r.Terraform, err = tfexec.NewTerraform(m.Module, program); err != nil {
		return err
	}
	if r.temp, err = os.MkdirTemp(m.Dir, "run-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.temp)
	if err := m.prepare(ctx, r); err != nil {
		return err
	}
	return use(r)
}

// prepare passes the variables in a file, which keeps them off command lines.
func (m Module) prepare(ctx context.Context, r *run) error {
	vars, err := json.Marshal(m.Vars)
	if err != nil {
		return fmt.Errorf("fabric.vars: %w", err)
	}
	varFile := filepath.Join(r.temp, "range.tfvars.json")
	if err := os.WriteFile(varFile, vars, 0o600); err != nil {
		return err
	}
	r.vars, r.planFile = tfexec.VarFile(varFile), filepath.Join(r.temp, "plan")
	env := map[string]string{"CHECKPOINT_DISABLE": "1"}
	maps.Copy(env, m.Env)
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	env["TF_DATA_DIR"] = filepath.Join(m.Dir, "data")
	if err := r.SetEnv(tfexec.CleanEnv(env)); err != nil {
		return err
	}
	return r.Init(ctx)
}

// plan describes each change, such as "create terraform_data.pool".
func (r *run) plan(ctx context.Context, lock bool) ([]string, error) {
	differs, err := r.Plan(ctx, r.state, r.vars, tfexec.Out(r.planFile), tfexec.Lock(lock))
	if err != nil || !differs {
		return nil, err
	}
	plan, err := r.ShowPlanFile(ctx, r.planFile)
	if err != nil {
		return nil, err
	}
	var changes []string
	for _, resource := range plan.ResourceChanges {
		if actions := resource.Change.Actions; actions.Replace() {
			changes = append(changes, "replace "+resource.Address)
		} else if !actions.NoOp() && !actions.Read() {
			changes = append(changes, fmt.Sprint(actions[0], " ", resource.Address))
		}
	}
	if len(changes) == 0 {
		changes = []string{"update the outputs"}
	}
	return changes, nil
}

// Plan returns what Apply would do.
func (m Module) Plan(ctx context.Context) (changes []string, err error) {
	err = m.with(ctx, func(r *run) error {
		changes, err = r.plan(ctx, false)
		return err
	})
	return changes, err
}

// Apply returns what it changed, and the module's outputs as JSON.
func (m Module) Apply(ctx context.Context) (changes []string, outputs map[string]json.RawMessage, err error) {
	outputs = map[string]json.RawMessage{}
	err = m.with(ctx, func(r *run) error {
		if changes, err = r.plan(ctx, true); err != nil {
			return err
		}
		if len(changes) > 0 {
			if err := r.Apply(ctx, r.state, tfexec.DirOrPlan(r.planFile)); err != nil {
				return err
			}
		}
		all, err := r.Output(ctx, r.state)
		for name, output := range all {
			outputs[name] = output.Value
		}
		return err
	})
	return changes, outputs, err
}

// Destroy removes what Apply made, if it has ever run.
func (m Module) Destroy(ctx context.Context) error {
	if _, err := os.Stat(m.stateFile()); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := m.with(ctx, func(r *run) error { return r.Destroy(ctx, r.state, r.vars) }); err != nil {
		return err
	}
	return os.RemoveAll(m.Dir)
}
