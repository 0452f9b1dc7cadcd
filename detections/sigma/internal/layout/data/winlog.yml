# Elastic Agent's Windows and System integrations, and Winlogbeat with its ingest pipelines.
version: 1
x-sysmon: &sysmon [windows/process_*, windows/file_*, windows/network_connection, windows/sysmon*, windows/driver_load,
  windows/image_load, windows/create_*, windows/raw_access_thread, windows/registry_*, windows/pipe_created,
  windows/wmi_event, windows/dns_query, windows/clipboard_capture]
x-message: &message
  to: message
  form: within
  note: the ingest pipeline deletes this field, so its values are looked for anywhere in the event's message
x-family: &family {to: network.type, values: {'true': ipv6, 'false': ipv4}}
x-file-hashes: &file-hashes {to: [file.hash.md5, file.hash.sha1, file.hash.sha256, file.pe.imphash], form: hashes}
sources:
  - for: windows/*
    index: [logs-winlog.*, logs-windows.*, winlogbeat-*]
    other: winlog.event_data.{Name}
    keywords: winlog.user_data.*
    fields:
      Channel: winlog.channel
      Computer: winlog.computer_name
      ComputerName: winlog.computer_name
      EventID: event.code
      Provider_Name: winlog.provider_name
    translate:
      Message: {to: winlog.event_data.Message, else: {to: message}}
      Level: {to: log.level, values: {1: critical, 2: error, 3: warning, 4: information, 5: verbose}}
      Keywords:
        to: winlog.keywords
        values: {'0x8010000000000000': Audit Failure, '0x8020000000000000': Audit Success}
      Data:
        to: winlog.event_data.Data
        else:
          - to: [winlog.event_data.param1, winlog.event_data.param2, winlog.event_data.param3, winlog.event_data.param4,
              winlog.event_data.param5, winlog.event_data.param6, winlog.event_data.param7, winlog.event_data.param8,
              winlog.event_data.param9, winlog.event_data.param10, winlog.event_data.param11, winlog.event_data.param12]
            join: "\n"
    stored:
      - {fields: '*', drops: ['']}
      - {fields: [winlog.event_data.*, winlog.user_data.*, file.path, registry.path], overflow: true}
      - {fields: [process.command_line, process.parent.command_line, registry.data.strings], type: wildcard}
      - {fields: [message, powershell.file.script_block_text], type: text}
      - {fields: [source.ip, destination.ip], type: ip}
      - {fields: [source.port, destination.port, process.pid, process.parent.pid, process.thread.id], type: long}
      - {fields: [sysmon.file.archived, sysmon.file.is_executable], type: boolean}

  - for: *sysmon
    index: [logs-windows.sysmon_operational-*, winlogbeat-*]
    stored: {fields: winlog.event_data.*, drops: ['', '-']}
    fields:
      Archived: sysmon.file.archived
      CommandLine: process.command_line
      CurrentDirectory: process.working_directory
      Destination: process.executable
      DestinationHostname: destination.domain
      DestinationIp: destination.ip
      DestinationPort: destination.port
      DestinationPortName: network.protocol
      Device: file.path
      Image: process.executable
      ImageLoaded: file.path
      IsExecutable: sysmon.file.is_executable
      OriginalFileName: process.pe.original_file_name
      ParentCommandLine: process.parent.command_line
      ParentImage: process.parent.executable
      ParentProcessGuid: process.parent.entity_id
      ParentProcessId: process.parent.pid
      PipeName: file.name
      ProcessGuid: process.entity_id
      ProcessId: process.pid
      Protocol: network.transport
      QueryName: dns.question.name
      RuleName: rule.name
      SourceHostname: source.domain
      SourceImage: process.executable
      SourceIp: source.ip
      SourcePort: source.port
      SourceProcessGUID: process.entity_id
      SourceProcessGuid: process.entity_id
      SourceProcessId: process.pid
      SourceThreadId: process.thread.id
      TargetFilename: file.path
      TargetObject: registry.path
      UtcTime: '@timestamp'
    translate:
      DestinationIsIpv6: *family
      Details:
        to: winlog.event_data.Details
        else: {to: [registry.data.strings, registry.data.type], form: registry}
      Hash: *file-hashes
      Hashes: {to: [process.hash.md5, process.hash.sha1, process.hash.sha256, process.pe.imphash], form: hashes}
      Initiated: {to: network.direction, values: {'true': egress, 'false': ingress}}
      QueryResults: {to: dns.answers.data, note: each answer is stored and compared on its own}
      QueryStatus:
        to: sysmon.dns.status
        values: {0: SUCCESS, 1460: ERROR_TIMEOUT, 9002: DNS_ERROR_RCODE_SERVER_FAILURE, 9003: DNS_ERROR_RCODE_NAME_ERROR,
          9005: DNS_ERROR_RCODE_REFUSED, 9501: DNS_INFO_NO_RECORDS}
      SourceIsIpv6: *family
      SourcePortName: {unsupported: the ingest pipeline deletes it}
      User: {to: [user.domain, user.name], join: \}
  - for: windows/*
    stored: {fields: '@timestamp', type: date}
  - for: windows/process_creation
    fields:
      Company: process.pe.company
      Description: process.pe.description
      FileVersion: process.pe.file_version
      Product: process.pe.product
  - for: [windows/image_load, windows/driver_load]
    fields:
      Company: [file.pe.company, winlog.event_data.Company]
      Description: [file.pe.description, winlog.event_data.Description]
      FileVersion: [file.pe.file_version, winlog.event_data.FileVersion]
      OriginalFileName: file.pe.original_file_name
      Product: [file.pe.product, winlog.event_data.Product]
    translate:
      Hashes: *file-hashes

  - for: windows/security
    index: [logs-system.security-*, winlogbeat-*]
    fields:
      # The pipeline moves these for some event ids and leaves them for the others.
      Application: [process.executable, winlog.event_data.Application]
      CommandLine: [process.command_line, winlog.event_data.CommandLine]
      DestAddress: [destination.ip, winlog.event_data.DestAddress]
      DestPort: [destination.port, winlog.event_data.DestPort]
      IpAddress: [source.ip, winlog.event_data.IpAddress]
      IpPort: [source.port, winlog.event_data.IpPort]
      NewProcessName: [process.executable, winlog.event_data.NewProcessName]
      ParentProcessName: [process.parent.executable, winlog.event_data.ParentProcessName]
      ProcessName: [process.executable, winlog.event_data.ProcessName]
      SourceAddress: [source.ip, winlog.event_data.SourceAddress]
      SourcePort: [source.port, winlog.event_data.SourcePort]
      WorkstationName: [source.domain, winlog.event_data.WorkstationName]
    translate:
      AccessList: {to: winlog.event_data.AccessList, form: list, rewrite: {'%%': ''}}
      AccessMask: {to: winlog.event_data.AccessMask, form: list}
      PrivilegeList: {to: winlog.event_data.PrivilegeList, form: list}
  - for: windows/process_creation/either
    index: [logs-windows.sysmon_operational-*, logs-system.security-*, winlogbeat-*]
  - for: [windows/security/process_creation, windows/process_creation/either]
    fields:
      Image: &program [process.executable, winlog.event_data.NewProcessName]
      NewProcessName: *program
      ParentImage: &parent [process.parent.executable, winlog.event_data.ParentProcessName]
      ParentProcessName: *parent
      Version: winlog.version
    translate:
      User: {to: [user.domain, user.name], join: \}
  - {for: windows/system, index: [logs-system.system-*, winlogbeat-*]}
  - {for: windows/application, index: [logs-system.application-*, winlogbeat-*]}

  - for: [windows/ps_module, windows/ps_script, windows/powershell]
    index: [logs-windows.powershell_operational-*, winlogbeat-*]
    stored: {fields: winlog.event_data.*, drops: ['', '-']}
    fields:
      Path: [file.path, winlog.event_data.Path]
      ScriptBlockId: powershell.file.script_block_id
      ScriptBlockText: [powershell.file.script_block_text, winlog.event_data.ScriptBlockText]
      ShellID: [powershell.id, winlog.event_data.ShellID]
    translate:
      ContextInfo: {to: winlog.event_data.ContextInfo, else: *message}
      Payload: {to: winlog.event_data.Payload, else: *message}
  - for: [windows/ps_classic_*, windows/powershell-classic]
    index: [logs-windows.powershell-*, winlogbeat-*]
    fields:
      NewEngineState: [powershell.engine.new_state, winlog.event_data.NewEngineState]
      NewProviderState: [powershell.provider.new_state, winlog.event_data.NewProviderState]
      PreviousEngineState: [powershell.engine.previous_state, winlog.event_data.PreviousEngineState]
      ProviderName: [powershell.provider.name, winlog.event_data.ProviderName]
    translate:
      Data: {to: winlog.event_data.Data, else: *message}
  # Both of PowerShell's pipelines take the lines of the event's context apart, and move them.
  - for: [windows/ps_*, windows/powershell, windows/powershell-classic]
    fields:
      CommandLine: [powershell.command.value, winlog.event_data.CommandLine]
      CommandName: [powershell.command.name, winlog.event_data.CommandName]
      CommandPath: [powershell.command.path, winlog.event_data.CommandPath]
      CommandType: [powershell.command.type, winlog.event_data.CommandType]
      EngineVersion: [powershell.engine.version, winlog.event_data.EngineVersion]
      HostApplication: [process.command_line, winlog.event_data.HostApplication]
      HostId: [process.entity_id, winlog.event_data.HostId]
      HostName: [process.title, winlog.event_data.HostName]
      HostVersion: [powershell.process.executable_version, winlog.event_data.HostVersion]
      PipelineId: [powershell.pipeline_id, winlog.event_data.PipelineId]
      RunspaceId: [powershell.runspace_id, winlog.event_data.RunspaceId]
      ScriptName: [file.path, winlog.event_data.ScriptName]

  # These channels write UserData where others write EventData.
  - for: [windows/applocker, windows/wmi, windows/terminalservices-localsessionmanager]
    other: ['winlog.user_data.{Name}', 'winlog.event_data.{Name}']
