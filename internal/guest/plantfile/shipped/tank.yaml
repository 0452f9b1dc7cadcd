# A pump fills the tank and a valve drains it, each by 2% a second.
version: 1
name: Tank
main: level
tags:
  - {name: setpoint, unit: "%", start: 50, limits: [0, 100], safe: [20, 80], writable: true, modbus: [holding/0, input/1]}
  - {name: manual, switch: true, writable: true, modbus: [holding/1, input/2]}
  - {name: pump, switch: true, writable: true, when: manual == 0, value: level < setpoint, modbus: [coil/0, input/3]}
  - {name: valve, switch: true, writable: true, when: manual == 0, value: level > setpoint, modbus: [coil/1, input/4]}
  - {name: level, unit: "%", start: 50, limits: [0, 100], safe: [20, 80], rate: 2 * pump - 2 * valve, modbus: input/0, scale: 10}
  - {name: low, switch: true, value: level < 20, modbus: discrete/0}
  - {name: high, switch: true, value: level > 80, modbus: discrete/1}
  - {name: unsafe, switch: true, value: low || high, modbus: input/5}
