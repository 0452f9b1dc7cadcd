# A burner heats the water of a heating circuit, whose pressure follows its temperature.
# A relief valve holds the pressure down, unless its own setting has been raised too.
version: 1
name: Boiler
main: temperature
opcua: true
historian: 5s
tags:
  - {name: setpoint, unit: °C, start: 50, limits: [0, 100], safe: [20, 80], writable: true, modbus: holding/0}
  - {name: manual, switch: true, writable: true, modbus: holding/1}
  - {name: relief_at, unit: bar, start: 2.5, limits: [1, 6], safe: [1, 3], writable: true, modbus: holding/2, scale: 100}
  - name: burner
    unit: "%"
    start: 20
    limits: [0, 100]
    writable: true
    when: manual == 0
    value: (setpoint - 10) / 2 + 10 * (setpoint - temperature)
    modbus: holding/3
  - name: temperature
    unit: °C
    start: 50
    limits: [0, 100]
    safe: [20, 80]
    rate: 0.04 * burner - 0.02 * (temperature - 10)
    modbus: input/0
    scale: 10
  - {name: relief, switch: true, value: 0.5 + temperature * temperature / 2500 > relief_at, modbus: discrete/0}
  - name: pressure
    unit: bar
    start: 1.5
    limits: [0, 6]
    safe: [0.5, 3]
    value: min(0.5 + temperature * temperature / 2500, relief_at)
    modbus: input/1
    scale: 100
