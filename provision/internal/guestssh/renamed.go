package guestssh

// BootPatience is the old name of BootTimeout.
const BootPatience = BootTimeout
