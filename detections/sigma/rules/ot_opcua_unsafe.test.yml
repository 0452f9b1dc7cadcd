version: 1
match:
  - {plant.tag: relief_at, plant.value: 5.5, opcua.unsafe: true}
miss:
  - {plant.tag: relief_at, plant.value: 2.8, opcua.unsafe: false}
