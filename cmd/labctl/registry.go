package main

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/ledger/registry"
)

func init() { register(newRegistryCommand) }

func newRegistryCommand(a *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "registry",
		Short:   "Pin a set's scenarios, rules, images and splits in a signed file",
		Example: "  labctl registry make runs/reference --name spring\n  labctl score --registry registry.json runs/today",
		GroupID: groupScores,
	}
	cmd.AddCommand(newRegistryMakeCommand(a), newRegistryShowCommand(a), newRegistryVerifyCommand(a))
	return cmd
}

func newRegistryMakeCommand(a *cli) *cobra.Command {
	var trusted keyFlag
	var name, out string
	cmd := &cobra.Command{
		Use:   "make RUN... --name NAME",
		Short: "Sign a registry of what some runs were played with",
		Long: `Make pins each scenario that the runs played, and their range, rules and images, and signs the file with
this machine's key. Any defender's run will do. A family that is both public and held out is refused.`,
		Example: "  labctl registry make runs/public runs/held-out --name spring --out spring.json",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := registry.New(name)
			if err != nil {
				return badUsage(fmt.Errorf("--name: %w", err))
			}
			key, err := trusted.load()
			if err != nil {
				return err
			}
			for _, path := range args {
				if err := pinRuns(set, path, key); err != nil {
					return err
				}
			}
			signer, err := controllerKey()
			if err != nil {
				return err
			}
			data, err := set.Sign(signer)
			if err != nil {
				return fmt.Errorf("%s: %w", strings.Join(args, ", "), err)
			}
			if err := atomicfile.Write(out, data, 0o644); err != nil {
				return err
			}
			return a.printWritten(cmd, out, fmt.Sprintf("It pins %s, and is signed by %s.", describeSplits(set), ledger.Fingerprint(ledger.Public(signer))))
		},
	}
	trusted.add(cmd)
	cmd.Flags().StringVar(&name, "name", "", "the `name` that scores and leaderboards call the set by")
	cmd.Flags().StringVarP(&out, "out", "o", "registry.json", "the `file` to write")
	return cmd
}

func pinRuns(set *registry.Registry, path string, key ed25519.PublicKey) error {
	entries, err := ledger.Find(path, key)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		sealed, err := entry.Verify(key, nil)
		if err != nil {
			return err
		}
		if err := set.Add(&sealed.Start); err != nil {
			return fmt.Errorf("%s: %w", entry.Path, err)
		}
	}
	return nil
}

func describeSplits(set *registry.Registry) string {
	counts := map[string]int{}
	for _, s := range set.Scenarios {
		counts[s.Split]++
	}
	return fmt.Sprintf("%d public and %d held-out scenarios", counts[registry.Public], counts[registry.HeldOut])
}

func readRegistry(path string, trusted keyFlag) (*registry.Registry, error) {
	key, err := trusted.load()
	if err != nil {
		return nil, err
	}
	return registry.Read(path, key)
}

func newRegistryShowCommand(a *cli) *cobra.Command {
	var trusted keyFlag
	cmd := &cobra.Command{
		Use:     "show FILE",
		Short:   "Check a registry's signature and list what it pins",
		Example: "  labctl registry show --key publisher.pub registry.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := readRegistry(args[0], trusted)
			if err != nil {
				return err
			}
			var text strings.Builder
			fmt.Fprintf(&text, "name\t%s\ndigest\t%s\nsigned by\t%s\nsimulated\t%t\n", set.Name, set.Digest, set.Signer, set.Simulated)
			for _, part := range slices.Sorted(maps.Keys(set.Digests)) {
				fmt.Fprintf(&text, "%s\t%s\n", part, set.Digests[part])
			}
			text.WriteString("\nSCENARIO\tFAMILY\tSPLIT\tDIGEST\n")
			for _, s := range set.Scenarios {
				fmt.Fprintf(&text, "%s\t%s\t%s\t%.19s\n", s.ID(), s.Family, s.Split, s.Digests["scenario"])
			}
			return a.answer(cmd, object{"registry": set, "digest": set.Digest, "key": set.Signer}, "%s", text.String())
		},
	}
	trusted.add(cmd)
	return cmd
}

func newRegistryVerifyCommand(a *cli) *cobra.Command {
	var ledgers ledgerFlags
	cmd := &cobra.Command{
		Use:     "verify FILE [RUN...]",
		Short:   "Check a registry's signature and splits, and that runs keep to it",
		Example: "  labctl registry verify registry.json\n  labctl registry verify --registry-key publisher.pub registry.json runs/today",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ledgers.registry = args[0]
			set, err := readRegistry(args[0], cmp.Or(ledgers.registryKey, ledgers.key))
			if err != nil {
				return err
			}
			epochs, departing := 0, 0
			for _, path := range args[1:] {
				results, err := ledgers.load(cmd, path)
				if err != nil {
					return err
				}
				for _, e := range results.Epochs {
					epochs, departing = epochs+1, departing+min(1, len(e.Departures))
				}
			}
			text := fmt.Sprintf("%s is signed by %s and pins %s.", args[0], set.Signer, describeSplits(set))
			if epochs > 0 {
				text += fmt.Sprintf(" Epochs that keep to it: %d of %d.", epochs-departing, epochs)
			}
			err = a.answer(cmd, object{"ok": departing == 0, "name": set.Name, "digest": set.Digest, "key": set.Signer, "epochs": epochs, "departing": departing}, "%s", text)
			if departing > 0 {
				return errors.Join(err, errors.New("not every run keeps to the registry; 'labctl score --registry' marks each epoch"))
			}
			return err
		},
	}
	ledgers.add(cmd)
	ledgers.addRegistryKey(cmd)
	return cmd
}
