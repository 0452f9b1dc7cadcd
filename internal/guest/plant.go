package guest

// Plant is a process as a PLC runs it. The controller makes it from a plant file.
type Plant struct {
	Name string `json:"name"`
	// Tags are worked out in this order at each tick.
	Tags []Tag `json:"tags"`
	// Main is the place of the tag that stands for the whole process.
	Main  int  `json:"main"`
	OPCUA bool `json:"opcua,omitempty"`
	// HistorianSeconds is the time between samples, or 0 for none.
	HistorianSeconds int `json:"historian_seconds,omitempty"`
}

// Tag is one value of a plant. A switch is 0 or 1.
type Tag struct {
	Name     string  `json:"name"`
	Unit     string  `json:"unit,omitempty"`
	Switch   bool    `json:"switch,omitempty"`
	Writable bool    `json:"writable,omitempty"`
	Start    float64 `json:"start"`
	Limits   Band    `json:"limits"`
	Safe     *Band   `json:"safe,omitempty"`
	// While When holds, the tag is set to Value, or changes by Rate a second. Each may be nil.
	When  *Formula `json:"when,omitempty"`
	Value *Formula `json:"value,omitempty"`
	Rate  *Formula `json:"rate,omitempty"`
	// A register holds the tag times Scale. It is signed if the limits reach below 0.
	Modbus []Point `json:"modbus,omitempty"`
	Scale  float64 `json:"scale"`
}

// Band is a lowest and a highest value.
type Band [2]float64

// Holds is false for a value that is not a number.
func (b Band) Holds(value float64) bool { return b[0] <= value && value <= b[1] }

// Point is an address in one of Modbus's tables.
type Point struct {
	Table   string `json:"table"`
	Address int    `json:"address"`
}

// Modbus's tables.
const (
	Coil     = "coil"
	Discrete = "discrete"
	Holding  = "holding"
	Input    = "input"
)

// Formula is an operator or a function with its operands. The operator "number" has
// Number, and "tag" has the place of a tag there.
type Formula struct {
	Op     string    `json:"op"`
	Number float64   `json:"number,omitempty"`
	Of     []Formula `json:"of,omitempty"`
}

// Tank is the state of a process in short.
type Tank struct {
	// Level is the main tag, and Setpoint holding register 0.
	Level    float64 `json:"level"`
	Setpoint int     `json:"setpoint"`
	// These are the tags of their names, where a plant has them.
	Manual bool `json:"manual"`
	Pump   bool `json:"pump"`
	Valve  bool `json:"valve"`
	Unsafe bool `json:"unsafe"`
	// UnsafeSeconds is the total time that the process has spent outside its safe bands.
	UnsafeSeconds float64 `json:"unsafe_seconds"`
}

// View is what an HMI knows.
type View struct {
	// Tank and Tags are the last reading, which is stale unless Live.
	Tank Tank               `json:"tank"`
	Tags map[string]float64 `json:"tags"`
	Live bool               `json:"live"`
	// BlindSeconds is the total time without a view since the first reading.
	BlindSeconds float64 `json:"blind_seconds"`
}
