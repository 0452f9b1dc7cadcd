package plant

import (
	"fmt"
	"io"
	"log"
	"net"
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

// readTank reads all of the tank's state but its total of unsafe time.
func readTank(client *modbus.ModbusClient) (guest.Tank, error) {
	inputs, err := client.ReadRegisters(0, inputCount, modbus.INPUT_REGISTER)
	if err != nil {
		return guest.Tank{}, err
	}
	return guest.Tank{
		Level: float64(inputs[levelInput]) / 10, Setpoint: int(inputs[setpointInput]), Manual: inputs[manualInput] == 1,
		Pump: inputs[pumpInput] == 1, Valve: inputs[valveInput] == 1, Unsafe: inputs[unsafeInput] == 1,
	}, nil
}
