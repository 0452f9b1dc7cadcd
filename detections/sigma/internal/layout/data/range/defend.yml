# Elastic Defend in a range, where the layout winlog runs beside it.
version: 1
sources:
  - {for: macos/*, unsupported: a range has no macOS hosts}
  - {for: windows/openssh, unsupported: the layout winlog reads the same documents}
