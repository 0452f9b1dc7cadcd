version: 1
match:
  - {plant.tag: setpoint, plant.value: 55, event.outcome: success}
miss:
  - {plant.tag: temperature, plant.value: 55, event.outcome: failure}
