# The Windows log sources of the Sigma taxonomy, for the layouts that ship the
# event log: their channels and event ids, and the fields that Sysmon writes.
version: 1
x-sysmon: &sysmon Microsoft-Windows-Sysmon/Operational
x-powershell: &powershell [Microsoft-Windows-PowerShell/Operational, PowerShellCore/Operational]
sources:
  - for: windows/process_creation
    select: {Channel: *sysmon, EventID: 1}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, FileVersion, Description, Product, Company,
      OriginalFileName, CommandLine, CurrentDirectory, LogonGuid, LogonId, TerminalSessionId, IntegrityLevel,
      Hashes, ParentProcessGuid, ParentProcessId, ParentImage, ParentCommandLine, ParentUser]
  - for: windows/file_change
    select: {Channel: *sysmon, EventID: 2}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, TargetFilename, CreationUtcTime,
      PreviousCreationUtcTime]
  - for: windows/network_connection
    select: {Channel: *sysmon, EventID: 3}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, Protocol, Initiated, SourceIsIpv6, SourceIp,
      SourceHostname, SourcePort, SourcePortName, DestinationIsIpv6, DestinationIp, DestinationHostname,
      DestinationPort, DestinationPortName]
  - for: windows/sysmon_status
    select: {Channel: *sysmon, EventID: [4, 16]}
  - for: windows/process_termination
    select: {Channel: *sysmon, EventID: 5}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User]
  - for: windows/driver_load
    select: {Channel: *sysmon, EventID: 6}
    has: [RuleName, UtcTime, ImageLoaded, Hashes, Signed, Signature, SignatureStatus]
  - for: windows/image_load
    select: {Channel: *sysmon, EventID: 7}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, FileVersion, Description, Product, Company,
      OriginalFileName, ImageLoaded, Hashes, Signed, Signature, SignatureStatus]
  - for: windows/create_remote_thread
    select: {Channel: *sysmon, EventID: 8}
    has: [RuleName, UtcTime, SourceProcessGuid, SourceProcessId, SourceImage, SourceUser, TargetProcessGuid,
      TargetProcessId, TargetImage, TargetUser, NewThreadId, StartAddress, StartModule, StartFunction]
  - for: windows/raw_access_thread
    select: {Channel: *sysmon, EventID: 9}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, Device]
  - for: windows/process_access
    select: {Channel: *sysmon, EventID: 10}
    has: [RuleName, UtcTime, SourceProcessGUID, SourceProcessId, SourceThreadId, SourceImage, SourceUser,
      TargetProcessGUID, TargetProcessId, TargetImage, TargetUser, GrantedAccess, CallTrace]
  - for: windows/file_event
    select: {Channel: *sysmon, EventID: 11}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, TargetFilename, CreationUtcTime]
  - for: windows/registry_event
    select: {Channel: *sysmon, EventID: [12, 13, 14]}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, EventType, TargetObject, Details, NewName]
  - for: windows/registry_add
    select: {Channel: *sysmon, EventID: 12, EventType: CreateKey}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, EventType, TargetObject]
  - for: windows/registry_delete
    select: {Channel: *sysmon, EventID: 12, EventType: [DeleteKey, DeleteValue]}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, EventType, TargetObject]
  - for: windows/registry_set
    select: {Channel: *sysmon, EventID: 13}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, EventType, TargetObject, Details]
  - for: windows/registry_rename
    select: {Channel: *sysmon, EventID: 14}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, EventType, TargetObject, NewName]
  - for: windows/create_stream_hash
    select: {Channel: *sysmon, EventID: 15}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, TargetFilename, CreationUtcTime, Hash,
      Contents]
  - for: windows/pipe_created
    select: {Channel: *sysmon, EventID: [17, 18]}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, EventType, PipeName]
  - for: windows/wmi_event
    select: {Channel: *sysmon, EventID: [19, 20, 21]}
  - for: windows/dns_query
    select: {Channel: *sysmon, EventID: 22}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, QueryName, QueryStatus, QueryResults]
  - for: windows/file_delete
    select: {Channel: *sysmon, EventID: 23}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, TargetFilename, Hashes, IsExecutable,
      Archived]
  - for: windows/clipboard_capture
    select: {Channel: *sysmon, EventID: 24}
  - for: windows/process_tampering
    select: {Channel: *sysmon, EventID: 25}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, Type]
  - for: windows/file_delete_detected
    select: {Channel: *sysmon, EventID: 26}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, TargetFilename, Hashes, IsExecutable]
  - for: windows/file_block_executable
    select: {Channel: *sysmon, EventID: 27}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, TargetFilename, Hashes]
  - for: windows/file_block_shredding
    select: {Channel: *sysmon, EventID: 28}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, TargetFilename, Hashes, IsExecutable]
  - for: windows/file_executable_detected
    select: {Channel: *sysmon, EventID: 29}
    has: [RuleName, UtcTime, ProcessGuid, ProcessId, Image, User, TargetFilename, Hashes]
  - for: windows/sysmon_error
    select: {Channel: *sysmon, EventID: 255}

  - {for: windows/ps_classic_start, select: {Channel: Windows PowerShell, EventID: 400}}
  - {for: windows/ps_classic_provider_start, select: {Channel: Windows PowerShell, EventID: 600}}
  - {for: windows/ps_classic_script, select: {Channel: Windows PowerShell, EventID: 800}}
  - {for: windows/ps_module, select: {Channel: *powershell, EventID: 4103}}
  - {for: windows/ps_script, select: {Channel: *powershell, EventID: 4104}}

  - {for: windows/application, select: {Channel: Application}}
  - for: windows/application-experience
    select:
      Channel:
        - Microsoft-Windows-Application-Experience/Program-Telemetry
        - Microsoft-Windows-Application-Experience/Program-Compatibility-Assistant
  - for: windows/applocker
    select:
      Channel:
        - Microsoft-Windows-AppLocker/MSI and Script
        - Microsoft-Windows-AppLocker/EXE and DLL
        - Microsoft-Windows-AppLocker/Packaged app-Deployment
        - Microsoft-Windows-AppLocker/Packaged app-Execution
  - {for: windows/appmodel-runtime, select: {Channel: Microsoft-Windows-AppModel-Runtime/Admin}}
  - {for: windows/appxdeployment-server, select: {Channel: Microsoft-Windows-AppXDeploymentServer/Operational}}
  - {for: windows/appxpackaging-om, select: {Channel: Microsoft-Windows-AppxPackaging/Operational}}
  - {for: windows/bitlocker, select: {Channel: Microsoft-Windows-BitLocker/BitLocker Management}}
  - {for: windows/bits-client, select: {Channel: Microsoft-Windows-Bits-Client/Operational}}
  - {for: windows/capi2, select: {Channel: Microsoft-Windows-CAPI2/Operational}}
  - for: windows/certificateservicesclient-lifecycle-system
    select: {Channel: Microsoft-Windows-CertificateServicesClient-Lifecycle-System/Operational}
  - {for: windows/codeintegrity-operational, select: {Channel: Microsoft-Windows-CodeIntegrity/Operational}}
  - {for: windows/dhcp, select: {Channel: Microsoft-Windows-DHCP-Server/Operational}}
  - {for: windows/diagnosis-scripted, select: {Channel: Microsoft-Windows-Diagnosis-Scripted/Operational}}
  - for: windows/dns-client
    select:
      Channel:
        - Microsoft-Windows-DNS-Client/Operational
        - Microsoft-Windows-DNS Client Events/Operational
  - {for: windows/dns-server, select: {Channel: DNS Server}}
  - {for: windows/dns-server-analytic, select: {Channel: Microsoft-Windows-DNS-Server/Analytical}}
  - {for: windows/dns-server-audit, select: {Channel: Microsoft-Windows-DNS-Server/Audit}}
  - {for: windows/driver-framework, select: {Channel: Microsoft-Windows-DriverFrameworks-UserMode/Operational}}
  - {for: windows/firewall-as, select: {Channel: Microsoft-Windows-Windows Firewall With Advanced Security/Firewall}}
  - {for: windows/hyper-v-worker, select: {Channel: Microsoft-Windows-Hyper-V-Worker}}
  - {for: windows/iis-configuration, select: {Channel: Microsoft-IIS-Configuration/Operational}}
  - {for: windows/kernel-event-tracing, select: {Channel: Microsoft-Windows-Kernel-EventTracing}}
  - for: windows/kernel-shimengine
    select:
      Channel:
        - Microsoft-Windows-Kernel-ShimEngine/Operational
        - Microsoft-Windows-Kernel-ShimEngine/Diagnostic
  - {for: windows/ldap, select: {Channel: Microsoft-Windows-LDAP-Client/Debug}}
  - {for: windows/lsa-server, select: {Channel: Microsoft-Windows-LSA/Operational}}
  - {for: windows/msexchange-management, select: {Channel: MSExchange Management}}
  - {for: windows/ntfs, select: {Channel: Microsoft-Windows-Ntfs/Operational}}
  - {for: windows/ntlm, select: {Channel: Microsoft-Windows-NTLM/Operational}}
  - {for: windows/openssh, select: {Channel: OpenSSH/Operational}}
  - {for: windows/powershell, select: {Channel: *powershell}}
  - {for: windows/powershell-classic, select: {Channel: Windows PowerShell}}
  - {for: windows/printservice-admin, select: {Channel: Microsoft-Windows-PrintService/Admin}}
  - {for: windows/printservice-operational, select: {Channel: Microsoft-Windows-PrintService/Operational}}
  - {for: windows/security, select: {Channel: Security}}
  - for: windows/security-mitigations
    select:
      Channel:
        - Microsoft-Windows-Security-Mitigations/KernelMode
        - Microsoft-Windows-Security-Mitigations/UserMode
        - Microsoft-Windows-Security-Mitigations/Kernel Mode
        - Microsoft-Windows-Security-Mitigations/User Mode
  - {for: windows/sense, select: {Channel: Microsoft-Windows-SENSE/Operational}}
  - for: [windows/servicebus-client, windows/microsoft-servicebus-client]
    select:
      Channel:
        - Microsoft-ServiceBus-Client/Operational
        - Microsoft-ServiceBus-Client/Admin
  - {for: windows/shell-core, select: {Channel: Microsoft-Windows-Shell-Core/Operational}}
  - {for: windows/smbclient-connectivity, select: {Channel: Microsoft-Windows-SmbClient/Connectivity}}
  - {for: windows/smbclient-security, select: {Channel: Microsoft-Windows-SmbClient/Security}}
  - {for: windows/smbserver-connectivity, select: {Channel: Microsoft-Windows-SMBServer/Connectivity}}
  - {for: windows/sysmon, select: {Channel: *sysmon}}
  - {for: windows/system, select: {Channel: System}}
  - {for: windows/taskscheduler, select: {Channel: Microsoft-Windows-TaskScheduler/Operational}}
  - for: windows/terminalservices-localsessionmanager
    select: {Channel: Microsoft-Windows-TerminalServices-LocalSessionManager/Operational}
  - {for: windows/vhdmp, select: {Channel: Microsoft-Windows-VHDMP/Operational}}
  - {for: windows/windefend, select: {Channel: Microsoft-Windows-Windows Defender/Operational}}
  - {for: windows/wmi, select: {Channel: Microsoft-Windows-WMI-Activity/Operational}}

  # The Security log's own events of some categories, for the rules that ask for them.
  - for: windows/security/process_creation
    select: {Channel: Security, EventID: 4688}
  - for: windows/process_creation/either
    select: {Channel: [*sysmon, Security], EventID: [1, 4688]}
  - for: [windows/security/process_creation, windows/process_creation/either]
    has: [SubjectUserSid, SubjectUserName, SubjectDomainName, SubjectLogonId, NewProcessId, NewProcessName,
      TokenElevationType, ProcessId, CommandLine, TargetUserSid, TargetUserName, TargetDomainName, TargetLogonId,
      ParentProcessName, MandatoryLabel, Version, Image, ParentImage, User]
  - for: [windows/security/registry_event, windows/security/registry_add, windows/security/registry_set, windows/security/registry_delete]
    select: {Channel: Security, EventID: 4657}
    has: [SubjectUserSid, SubjectUserName, SubjectDomainName, SubjectLogonId, ObjectName, ObjectValueName, HandleId,
      OperationType, OldValueType, OldValue, NewValueType, NewValue, ProcessId, ProcessName]
  - for: windows/security/network_connection
    select: {Channel: Security, EventID: 5156}
    has: [ProcessID, Application, Direction, SourceAddress, SourcePort, DestAddress, DestPort, Protocol, FilterRTID,
      LayerName, LayerRTID, RemoteUserID, RemoteMachineID]

  - for: [windows/file_access, windows/file_rename]
    unsupported: its events come from an ETW provider that writes to no event log channel
  - for: windows
    unsupported: the rule names no category or service, and so no channel
