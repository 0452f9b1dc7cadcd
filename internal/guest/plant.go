package guest

// Tank is the state of the process.
type Tank struct {
	Level    float64 `json:"level"`
	Setpoint int     `json:"setpoint"`
	// Manual turns the controller off, leaving pump and valve as they are set.
	Manual bool `json:"manual"`
	Pump   bool `json:"pump"`
	Valve  bool `json:"valve"`
	Unsafe bool `json:"unsafe"`
	// UnsafeSeconds is the total time that the level has spent outside the safe band.
	UnsafeSeconds float64 `json:"unsafe_seconds"`
}

// View is what an HMI knows.
type View struct {
	// Tank is the last reading, which is stale unless Live.
	Tank Tank `json:"tank"`
	Live bool `json:"live"`
	// BlindSeconds is the total time without a view since the first reading.
	BlindSeconds float64 `json:"blind_seconds"`
}
