version: 1
name: Freezer
main: cold
historian: 2s
tags:
  - {name: door, switch: true, writable: true, modbus: coil/0}
  - {name: range, limits: [0, 9], writable: true, modbus: holding/0}
  - {name: cold, unit: °C, start: -20, limits: [-40, 40], safe: [-30, 0], when: door, rate: "max(1, range) - -1e-3 * !door", modbus: [input/7], scale: 10}
opcua: true
