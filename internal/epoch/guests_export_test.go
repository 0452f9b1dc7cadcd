package epoch

// PowerInterval lets tests change how often the guests' states are read.
var PowerInterval = &powerInterval
