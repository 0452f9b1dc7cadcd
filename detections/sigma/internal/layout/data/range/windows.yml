# What a range's Windows guests log, and its vendor agents collect. A test holds this to sysmon.xml.
version: 1
x-sysmon: &sysmon [windows/process_*, windows/file_*, windows/network_connection, windows/sysmon*, windows/driver_load,
  windows/image_load, windows/create_*, windows/raw_access_thread, windows/registry_*, windows/pipe_created,
  windows/wmi_event, windows/dns_query, windows/clipboard_capture]
sources:
  - for: windows/*
    only:
      field: Channel
      values: [Security, System, Application, Microsoft-Windows-Sysmon/Operational,
        Microsoft-Windows-PowerShell/Operational, OpenSSH/Operational]
      why: a range's agents do not collect that channel
  - for: *sysmon
    only:
      field: EventID
      values: [1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 25, 26, 255]
      why: labctl's sysmon.xml does not log that event
  - {for: windows/process_creation/either, collected: true}
  - {for: windows/security/registry_*, unsupported: a range's guests do not audit the registry}
  - {for: windows/security/network_connection, unsupported: a range's guests do not audit connections}
  - {for: windows/file_delete, select: {Channel: Microsoft-Windows-Sysmon/Operational, EventID: [23, 26]}}
  - {for: windows/registry_add, unsupported: labctl's sysmon.xml does not log new keys}
  - {for: windows/registry_event, note: labctl's sysmon.xml does not log new keys}
  - {for: windows/image_load, note: "labctl's sysmon.xml leaves out the libraries that every program loads, such as ntdll.dll"}
  - {for: windows/process_access, note: "labctl's sysmon.xml leaves out access that only queries a process, and that of security software"}
  - for: windows/network_connection
    only:
      - {field: DestinationHostname, values: '-', why: labctl's sysmon.xml does not look up the names of addresses}
      - {field: SourceHostname, values: '-', why: labctl's sysmon.xml does not look up the names of addresses}
  - {for: windows/ps_module, unsupported: "a range's guests log PowerShell's script blocks, not its modules"}
