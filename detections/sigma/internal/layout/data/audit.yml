# labctl's own sensor. Rules may use its ECS names as they are, beside Sigma's.
version: 1
x-process: &process [linux/process_creation, labctl/process]
x-file: &file [linux/file_*, labctl/file]
x-network: &network [linux/network_connection, labctl/network, firewall]
x-dns: &dns [linux/dns_query, labctl/dns, dns]
sources:
  - {for: *process, select: {event.dataset: labctl.process}}
  - {for: linux/file_event, select: {event.dataset: labctl.file, event.action: [write, rename]}}
  - {for: linux/file_access, select: {event.dataset: labctl.file, event.action: read}}
  - {for: linux/file_delete, select: {event.dataset: labctl.file, event.action: delete}}
  - {for: labctl/file, select: {event.dataset: labctl.file}}
  - {for: labctl/auth, select: {event.dataset: labctl.auth}}
  - {for: labctl/directory, select: {event.dataset: labctl.directory}}
  - {for: [linux/network_connection, firewall], select: {event.dataset: labctl.network, event.action: [flow_allowed, flow_denied]}}
  - {for: labctl/network, select: {event.dataset: labctl.network}}
  - {for: *dns, select: {event.dataset: labctl.dns}}
  - {for: labctl/modbus, select: {event.dataset: labctl.modbus}}
  - {for: labctl/opcua, select: {event.dataset: labctl.opcua}}
  - {for: labctl/historian, select: {event.dataset: labctl.historian}}
  - {for: labctl/plant, select: {event.dataset: labctl.plant}}

  - for: '*'
    index: labctl-audit-*
    other: '{Name}'
    has: ['@timestamp', event.id, event.kind, event.dataset, event.category, event.action, event.outcome, agent.type,
      host.name, host.os.type]
    fields:
      Computer: host.name
      ComputerName: host.name
      CommandLine: process.command_line
      CurrentDirectory: process.working_directory
      DestinationHostname: destination.domain
      DestinationIp: destination.ip
      DestinationPort: destination.port
      FileName: file.path
      Image: process.executable
      ParentCommandLine: process.parent.command_line
      ParentImage: process.parent.executable
      ParentProcessId: process.parent.pid
      ProcessId: process.pid
      Protocol: network.transport
      QueryName: dns.question.name
      SourceHostname: source.domain
      SourceIp: source.ip
      SourcePort: source.port
      TargetFilename: file.path
      User: user.name
      dst_ip: destination.ip
      dst_port: destination.port
      query: dns.question.name
      record_type: dns.question.type
      src_ip: source.ip
      src_port: source.port
    translate:
      Initiated:
        to: event.dataset
        values: {'true': labctl.network}
    stored:
      - {fields: '@timestamp', type: date}
      - {fields: [source.ip, destination.ip], type: ip}
      - {fields: [modbus.unsafe, opcua.unsafe], type: boolean}
      - {fields: [plant.level, plant.value], type: float}
      - fields: [process.pid, process.parent.pid, source.port, destination.port, http.request.bytes, modbus.address,
          modbus.value, plant.setpoint]
        type: long

  - for: [linux/process_creation, labctl/process, linux/file_*, labctl/file]
    has: [Image, CommandLine, ProcessId, ParentImage, ParentCommandLine, ParentProcessId, User, user.id, user.name,
      process.pid, process.name, process.executable, process.command_line,
      process.parent.pid, process.parent.name, process.parent.executable, process.parent.command_line]
  - for: *process
    has: [CurrentDirectory, process.args, process.working_directory]
  - for: *file
    has: [TargetFilename, FileName, file.path, file.name, file.directory, file.extension]
  - for: [labctl/auth, labctl/directory, labctl/modbus, labctl/opcua, linux/network_connection, labctl/network, firewall,
      linux/dns_query, labctl/dns, dns]
    has: [SourceIp, SourceHostname, src_ip, source.ip, source.domain]
  - for: labctl/auth
    has: [User, user.name, service.name, event.reason]
  - for: labctl/directory
    has: [user.id, user.target.name, group.name, directory.dn, directory.attributes]
  - for: *network
    has: [Initiated, Protocol, SourcePort, DestinationIp, DestinationPort, DestinationHostname, src_port, dst_ip, dst_port,
      source.port, destination.ip, destination.port, destination.domain, network.transport]
  - for: labctl/network
    has: [url.domain, url.path, http.request.method, http.request.bytes, user_agent.original]
  - for: *dns
    has: [QueryName, query, record_type, dns.question.name, dns.question.type]
  - for: labctl/modbus
    has: [SourcePort, source.port, modbus.table, modbus.address, modbus.value, modbus.point, modbus.unsafe]
  - for: labctl/opcua
    has: [SourcePort, source.port, opcua.node, opcua.unsafe]
  - for: [labctl/modbus, labctl/opcua, labctl/plant, labctl/historian]
    has: [plant.tag, plant.value, plant.unit]
  - for: labctl/plant
    has: [plant.level, plant.setpoint]
