package guest

// ProbeInbox is a file in a Linux guest whose lines the sensor reports. It
// exists only beside a vendor agent, where the sensor sees no program start.
const ProbeInbox = "/run/labctl-probes"
