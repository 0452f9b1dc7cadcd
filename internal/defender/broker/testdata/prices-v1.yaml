version: 1
models:
  small-1.5:
    input: 2
    output: 10
  vendor/large:
    input: 4
    cached_input: 0.4
    cache_write: 5
    cache_write_1h: 8
    output: 20
