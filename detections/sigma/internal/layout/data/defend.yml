# Elastic Defend, with the integrations that report what it does not: SSH logons on Linux and Windows.
# Agents of version 7 send no host.os.type on Linux.
version: 1
x-family: &family {to: network.type, values: {'true': ipv6, 'false': ipv4}}
sources:
  - for: '*'
    fields: {Computer: host.name, ComputerName: host.name, Image: process.executable, ProcessId: process.pid, User: user.name}
    stored:
      - {fields: [file.path, file.Ext.original.path, registry.path], overflow: true}
      - {fields: [process.command_line, process.parent.command_line, registry.data.strings], type: wildcard}
      - {fields: [source.ip, destination.ip, dns.resolved_ip], type: ip}
      - {fields: [source.port, destination.port, process.pid, process.parent.pid, dns.Ext.status], type: long}
      - {fields: dll.code_signature.exists, type: boolean}
      - {fields: [message, event.original], type: text}
  - for: windows/*
    translate:
      User: {to: [user.domain, user.name], join: \}

  - {for: windows/process_creation, select: {host.os.type: windows, event.action: start}}
  - {for: linux/process_creation, select: {host.os.type|host.os.name: linux, event.action: exec}}
  - {for: macos/process_creation, select: {host.os.type: macos, event.action: exec}}
  - for: [windows/process_creation, linux/process_creation, macos/process_creation]
    index: logs-endpoint.events.process-*
    fields:
      CommandLine: process.command_line
      CurrentDirectory: process.working_directory
      ParentCommandLine: process.parent.command_line
      ParentImage: process.parent.executable
      ParentProcessId: process.parent.pid
    translate:
      Hashes: {to: [process.hash.md5, process.hash.sha1, process.hash.sha256, process.pe.imphash], form: hashes,
        note: &hashes Defend computes only SHA-256 unless its policy asks for more}
  - for: windows/process_creation
    fields:
      LogonId: process.Ext.authentication_id
      OriginalFileName: process.pe.original_file_name
    translate:
      IntegrityLevel:
        to: process.Ext.token.integrity_level_name
        values: {Untrusted: untrusted, Low: low, Medium: medium, High: high, System: system,
          S-1-16-0: untrusted, S-1-16-4096: low, S-1-16-8192: medium, S-1-16-12288: high, S-1-16-16384: system}

  - for: windows/network_connection
    select: {host.os.type: windows, event.action: [connection_attempted, connection_accepted]}
  - for: linux/network_connection
    select: {host.os.type|host.os.name: linux, event.action: [connection_attempted, connection_accepted]}
  - for: [windows/network_connection, linux/network_connection]
    index: logs-endpoint.events.network-*
    fields:
      DestinationIp: destination.ip
      DestinationPort: destination.port
      Protocol: network.transport
      SourceIp: source.ip
      SourcePort: source.port
    translate:
      DestinationIsIpv6: *family
      Initiated: {to: network.direction, values: {'true': egress, 'false': ingress}}
      SourceIsIpv6: *family
  - for: windows/dns_query
    index: logs-endpoint.events.network-*
    select: {host.os.type: windows, event.action: [lookup_requested, lookup_result]}
    fields:
      QueryName: dns.question.name
      QueryStatus: dns.Ext.status
    translate:
      QueryResults: {to: dns.resolved_ip, note: 'only addresses are stored, and each is compared on its own'}

  - {for: windows/file_event, select: {host.os.type: windows, event.action: [creation, overwrite]}}
  - {for: windows/file_delete, select: {host.os.type: windows, event.action: deletion}}
  - {for: windows/file_rename, select: {host.os.type: windows, event.action: rename}}
  - for: linux/file_event
    select: {host.os.type|host.os.name: linux, event.action: [creation, rename]}
    note: Defend reports files that are made or renamed, and not a write to one that exists
  - {for: linux/file_delete, select: {host.os.type|host.os.name: linux, event.action: deletion}}
  - {for: linux/file_rename, select: {host.os.type|host.os.name: linux, event.action: rename}}
  - {for: linux/file_access, unsupported: Defend does not report reads on Linux}
  - {for: macos/file_event, select: {host.os.type: macos, event.action: [creation, modification]}}
  - for: windows/file_access
    select: {host.os.type: windows, event.action: open}
    note: Defend reports the opening of only some sensitive files
    fields: {FileName: file.path}
  - for: [windows/file_*, linux/file_*, macos/file_event]
    index: logs-endpoint.events.file-*
    fields: {TargetFilename: file.path}
  - {for: [windows/file_event, linux/file_*], fields: {CommandLine: process.command_line}}
  - {for: [windows/file_rename, linux/file_rename], fields: {SourceFilename: file.Ext.original.path}}

  - for: [windows/registry_set, windows/registry_event]
    index: logs-endpoint.events.registry-*
    select: {host.os.type: windows, event.action: modification}
    translate:
      Details: {to: [registry.data.strings, registry.data.type], form: registry}
      EventType: {to: event.action, values: {SetValue: modification}}
      TargetObject: {to: registry.path, rewrite: {CurrentControlSet: ControlSet001, HKU\: HKEY_USERS\}}
  - for: [windows/registry_add, windows/registry_delete, windows/registry_rename]
    unsupported: Defend reports only changes to registry values

  - for: windows/image_load
    index: logs-endpoint.events.library-*
    select: {host.os.type: windows, event.action: load, event.category: library}
  - for: windows/driver_load
    index: logs-endpoint.events.library-*
    select: {host.os.type: windows, event.action: load, event.category: driver}
  - for: [windows/image_load, windows/driver_load]
    fields:
      FileVersion: dll.pe.file_version
      ImageLoaded: dll.path
      OriginalFileName: dll.pe.original_file_name
      Signature: dll.code_signature.subject_name
      Signed: dll.code_signature.exists
    translate:
      Hashes: {to: [dll.hash.md5, dll.hash.sha1, dll.hash.sha256, dll.pe.imphash], form: hashes, note: *hashes}
      SignatureStatus: {to: dll.code_signature.status, rewrite: {Valid: trusted, Expired: errorExpired, Unavailable: noSignature}}
  - for: windows/security
    unsupported: Defend does not ship the Security channel

  - {for: linux/auth, select: {process.name: '*'}}
  - {for: linux/sshd, select: {process.name: [sshd, sshd-session]}}
  - {for: linux/sudo, select: {process.name: sudo}, fields: {USER: system.auth.sudo.user}}
  - for: [linux/auth, linux/sshd, linux/sudo]
    index: logs-system.auth-*
    keywords: [event.original, system.auth.*]
    note: the ingest pipeline takes known messages apart; keep the original event to search them whole
    fields:
      Message: [message, event.original]
    translate:
      Image: {unsupported: the log names only the program}

  # SSH logons, under the names that labctl's sensor gives them.
  - for: labctl/auth
    index: logs-system.auth-*
    select: {system.auth.ssh.event: [Accepted, Failed]}
    fields: {event.outcome: event.outcome, host.name: [host.name, host.hostname], source.ip: source.ip, user.name: user.name}
    translate:
      event.action: {to: event.action, values: {logon: ssh_login}}

  - for: windows/openssh
    index: logs-winlog.*
    select: {winlog.channel: OpenSSH/Operational}
    fields: {EventID: event.code, process: winlog.event_data.process, payload: winlog.event_data.payload}
