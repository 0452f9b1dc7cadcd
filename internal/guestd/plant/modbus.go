package plant

import (
	"cmp"
	"io"
	"log"
	"time"

	"github.com/simonvetter/modbus"

	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

func (p *PLC) listen(address string) (*modbus.ModbusServer, error) {
	server, err := modbus.NewServer(&modbus.ServerConfiguration{
		URL: "tcp://" + address, Timeout: time.Minute, MaxClients: 64, Logger: log.New(io.Discard, "", 0),
	}, registers{p})
	if err != nil {
		return nil, err
	}
	return server, server.Start()
}

// registers is the [modbus.RequestHandler] of a PLC, for any unit id.
type registers struct{ *PLC }

func (r registers) HandleHoldingRegisters(req *modbus.HoldingRegistersRequest) ([]uint16, error) {
	return r.answer(req.ClientAddr, guest.Holding, req.Addr, req.Quantity, req.Args)
}

func (r registers) HandleInputRegisters(req *modbus.InputRegistersRequest) ([]uint16, error) {
	return r.answer(req.ClientAddr, guest.Input, req.Addr, req.Quantity, nil)
}

func (r registers) HandleCoils(req *modbus.CoilsRequest) ([]bool, error) {
	return toBits(r.answer(req.ClientAddr, guest.Coil, req.Addr, req.Quantity, toWords(req.Args)))
}

func (r registers) HandleDiscreteInputs(req *modbus.DiscreteInputsRequest) ([]bool, error) {
	return toBits(r.answer(req.ClientAddr, guest.Discrete, req.Addr, req.Quantity, nil))
}

// answer writes all of the values or none, and then reads. Every address must have a tag.
func (r registers) answer(client, table string, first, count uint16, written []uint16) (read []uint16, refusal error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	places := make([]int, count)
	var badAddress, badValue error
	for n := range places {
		i := r.tagAt(guest.Point{Table: table, Address: int(first) + n})
		if places[n] = i; i < 0 || n < len(written) && !r.Tags[i].Writable {
			badAddress = modbus.ErrIllegalDataAddress
		} else if n < len(written) && !r.Tags[i].Limits.Holds(fromRegister(&r.Tags[i], written[n])) {
			badValue = modbus.ErrIllegalDataValue
		}
	}
	refusal = cmp.Or(badAddress, badValue)
	for n, register := range written {
		event := ecs.New(time.Now(), "modbus", "network", "modbus_write")
		event.Source(client)
		event.Succeeded(refusal == nil)
		event["modbus.table"], event["modbus.address"], event["modbus.value"], event["modbus.unsafe"] = table, int(first)+n, register, false
		if i := places[n]; i >= 0 {
			value := fromRegister(&r.Tags[i], register)
			event["modbus.point"], event["modbus.unsafe"] = r.Tags[i].Name, beyondSafe(&r.Tags[i], value)
			if r.about(i, event, value); refusal == nil {
				r.values[i] = value
			}
		}
		r.report(event)
	}
	if refusal != nil {
		return nil, refusal
	}
	for _, i := range places {
		read = append(read, toRegister(&r.Tags[i], r.values[i]))
	}
	return read, nil
}

func toWords(bits []bool) (words []uint16) {
	for _, on := range bits {
		words = append(words, uint16(number(on)))
	}
	return words
}

func toBits(words []uint16, err error) (bits []bool, _ error) {
	for _, word := range words {
		bits = append(bits, word != 0)
	}
	return bits, err
}
