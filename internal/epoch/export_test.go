package epoch

// PowerInterval lets tests change how often the guests' states are read.
var PowerInterval = &powerInterval

// StandbyInterval lets a test verify a standby copy sooner.
var StandbyInterval = &standbyInterval
