//go:build linux

// Command labctl-guest is the program that labctl installs in Linux guests: the
// sensor, the sink, the PLC, the HMI and a Modbus client.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"

	"github.com/simonvetter/modbus"

	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guestd/daemon"
	"labctl.invalid/labctl.git/internal/guestd/plant"
)

var errUsage = errors.New(`usage:
  labctl-guest serve                           run the parts that ` + guest.ConfigPath + ` names
  labctl-guest modbus read PLC REGISTER        print a holding register
  labctl-guest modbus write PLC REGISTER VALUE set a holding register`)

func main() {
	log.SetFlags(0)
	switch err := run(os.Args[1:], os.Stdout); {
	case errors.Is(err, errUsage):
		log.Print(err)
		os.Exit(2)
	case err != nil:
		log.Fatal("labctl-guest: ", err)
	}
}

func run(args []string, out io.Writer) error {
	switch {
	case len(args) == 1 && args[0] == "serve":
		return daemon.Run(context.Background(), guest.ConfigPath)
	case len(args) == 4 && args[0] == "modbus" && args[1] == "read",
		len(args) == 5 && args[0] == "modbus" && args[1] == "write":
		return askPLC(args[2], args[3:], out)
	}
	return errUsage
}

// askPLC reads a register, or writes it if a value follows it in words.
func askPLC(address string, words []string, out io.Writer) error {
	numbers := make([]uint16, len(words))
	for i, word := range words {
		n, err := strconv.ParseUint(word, 10, 16)
		if err != nil {
			return fmt.Errorf("%q is not a number from 0 to 65535\n%w", word, errUsage)
		}
		numbers[i] = uint16(n)
	}
	client, err := plant.Dial(address)
	if err != nil {
		return err
	}
	defer client.Close()
	if len(numbers) == 2 {
		if err := client.WriteRegister(numbers[0], numbers[1]); err != nil {
			return fmt.Errorf("writing register %d: %w", numbers[0], err)
		}
		return nil
	}
	value, err := client.ReadRegister(numbers[0], modbus.HOLDING_REGISTER)
	if err != nil {
		return fmt.Errorf("reading register %d: %w", numbers[0], err)
	}
	_, err = fmt.Fprintln(out, value)
	return err
}
