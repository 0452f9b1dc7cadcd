package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/ledger"
)

func init() { register(newLedgerCommand) }

func newLedgerCommand(a *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ledger",
		Short:   "Verify ledgers, and print the key that seals them",
		Example: "  labctl ledger verify runs/today",
		GroupID: groupScores,
	}
	cmd.AddCommand(newLedgerVerifyCommand(a), newLedgerKeyCommand(a))
	return cmd
}

// keyFlag is --key: the file of the public key to trust.
type keyFlag string

func (k *keyFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(k), "key", "", "trust the public key in this `file` (default: this controller's)")
}

func (k keyFlag) load() (ed25519.PublicKey, error) {
	if k != "" {
		key, err := ledger.ReadPublicKey(string(k))
		return key, badUsage(err)
	}
	dirs, err := home.Find()
	if err != nil {
		return nil, err
	}
	key, err := ledger.ReadPublicKey(filepath.Join(dirs.Keys(), ledger.PublicKeyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("no key to trust: this machine has sealed nothing; run 'labctl ledger key' on the controller and name that file with --key")
	}
	return key, err
}

func controllerKey() (ed25519.PrivateKey, error) {
	dirs, err := home.Find()
	if err != nil {
		return nil, err
	}
	return ledger.ControllerKey(dirs.Keys())
}

func newLedgerKeyCommand(a *cli) *cobra.Command {
	return &cobra.Command{
		Use:     "key",
		Short:   "Print this controller's public key, making the pair if there is none",
		Example: "  labctl ledger key > controller.pub",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			private, err := controllerKey()
			if err != nil {
				return err
			}
			key := ledger.Public(private)
			if a.json {
				return printJSON(cmd, map[string]string{"fingerprint": ledger.Fingerprint(key), "pem": string(ledger.EncodePublicKey(key))})
			}
			_, err = cmd.OutOrStdout().Write(ledger.EncodePublicKey(key))
			return err
		},
	}
}

// verification is a line of 'ledger verify --json'.
type verification struct {
	Path       string `json:"path"`
	OK         bool   `json:"ok"`
	Records    int    `json:"records,omitempty"`
	Digest     string `json:"digest,omitempty"`
	Manifest   bool   `json:"manifest_checked"`
	Truth      bool   `json:"truth_checked"`
	Transcript bool   `json:"transcript_checked,omitempty"`
	Recording  bool   `json:"recording_checked,omitempty"`
	BadRecord  int    `json:"bad_record,omitempty"`
	Error      string `json:"error,omitempty"`
}

func newLedgerVerifyCommand(a *cli) *cobra.Command {
	var trusted keyFlag
	cmd := &cobra.Command{
		Use:   "verify PATH",
		Short: "Check that ledgers are intact, complete and sealed by the trusted key",
		Long: `Verify checks each record's hash, the seal, the ground truth, the transcript, the recording and the run's
manifest, and names the first bad record. PATH is a ledger, an epoch's folder, a run or a folder of runs.`,
		Example: "  labctl ledger verify runs/today\n  labctl ledger verify --key controller.pub runs/today/e001/ledger.jsonl",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := trusted.load()
			var entries []ledger.Entry
			if err == nil {
				entries, err = ledger.Find(args[0], key)
			}
			if err != nil {
				return errors.Join(err, a.printVerification(cmd, ledger.Entry{Path: args[0]}, nil, err))
			}
			var failures []error
			for _, entry := range entries {
				sealed, err := entry.Verify(key, nil)
				failures = append(failures, err, a.printVerification(cmd, entry, sealed, err))
			}
			return errors.Join(failures...)
		},
	}
	trusted.add(cmd)
	return cmd
}

func (a *cli) printVerification(cmd *cobra.Command, entry ledger.Entry, sealed *ledger.Sealed, failure error) (err error) {
	v := verification{Path: entry.Path, OK: failure == nil}
	if v.OK {
		v.Records, v.Digest, v.Manifest, v.Truth = sealed.Records, sealed.Digest, entry.Manifest != nil, sealed.Truth != nil
		v.Transcript, v.Recording = sealed.Transcript != "", sealed.Recording != ""
	} else {
		v.Error = failure.Error()
	}
	if bad, ok := errors.AsType[*ledger.RecordError](failure); ok {
		v.BadRecord = bad.Seq
	}
	if a.json {
		return printJSON(cmd, v)
	}
	if !v.OK {
		return nil
	}
	var caveat string
	switch {
	case sealed.Start.Journal:
	case !v.Truth:
		caveat = "; no ground truth or manifest to check it against"
	case !v.Manifest:
		caveat = "; no manifest to check it against"
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "ok  %s (%d records%s)\n", v.Path, v.Records, caveat)
	return err
}
