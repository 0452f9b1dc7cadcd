package plant

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net"
	"slices"
	"time"

	"github.com/simonvetter/modbus"

	"labctl.invalid/labctl.git/internal/guest"
)

// Port is Modbus TCP's.
const Port = "502"

// Dial connects to a PLC. The address may leave out the port.
func Dial(address string) (*modbus.ModbusClient, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(address, Port)
	}
	client, err := modbus.NewClient(&modbus.ClientConfiguration{
		URL: "tcp://" + address, Timeout: 2 * time.Second, Logger: log.New(io.Discard, "", 0),
	})
	if err == nil {
		err = client.Open()
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to the PLC at %s: %w", address, err)
	}
	return client, nil
}

// run is some neighbouring addresses that one request reads, with the places of their tags.
type run struct {
	first guest.Point
	tags  []int
}

// runsOf returns few requests that read every tag with an address. It prefers input registers, where a plant may mirror its state.
func runsOf(plant *guest.Plant) (runs []run) {
	for i, tag := range plant.Tags {
		if len(tag.Modbus) > 0 {
			input := slices.IndexFunc(tag.Modbus, func(p guest.Point) bool { return p.Table == guest.Input })
			runs = append(runs, run{tag.Modbus[max(input, 0)], []int{i}})
		}
	}
	slices.SortFunc(runs, func(a, b run) int {
		return cmp.Or(cmp.Compare(a.first.Table, b.first.Table), a.first.Address-b.first.Address)
	})
	const longest = 125 // Modbus's limit
	joined := runs[:1]
	for _, next := range runs[1:] {
		last := &joined[len(joined)-1]
		if next.first.Table == last.first.Table && next.first.Address == last.first.Address+len(last.tags) && len(last.tags) < longest {
			last.tags = append(last.tags, next.tags...)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// readProcess leaves the tags that have no address at their start.
func readProcess(client *modbus.ModbusClient, plant *guest.Plant) (process, error) {
	p := newProcess(plant)
	for _, r := range runsOf(plant) {
		var words []uint16
		var bits []bool
		var err error
		switch first, count := uint16(r.first.Address), uint16(len(r.tags)); r.first.Table {
		case guest.Coil:
			bits, err = client.ReadCoils(first, count)
		case guest.Discrete:
			bits, err = client.ReadDiscreteInputs(first, count)
		case guest.Holding:
			words, err = client.ReadRegisters(first, count, modbus.HOLDING_REGISTER)
		default:
			words, err = client.ReadRegisters(first, count, modbus.INPUT_REGISTER)
		}
		if err != nil {
			return p, err
		}
		for n, word := range append(words, toWords(bits)...) {
			p.values[r.tags[n]] = fromRegister(&plant.Tags[r.tags[n]], word)
		}
	}
	return p, nil
}
