# Wazuh 4. The archives hold every event; the alerts hold those that fired one of Wazuh's own rules.
version: 1
x-user: &user {to: data.audit.uid, values: {root: 0}}
sources:
  - for: '*'
    index: [wazuh-archives-4.x-*, wazuh-alerts-4.x-*]
    stored: {fields: full_log, type: text}

  - for: windows/*
    other: data.win.eventdata.{name}
    fields:
      Channel: data.win.system.channel
      Computer: data.win.system.computer
      ComputerName: data.win.system.computer
      EventID: data.win.system.eventID
      Keywords: data.win.system.keywords
      Level: data.win.system.level
      Message: [data.win.eventdata.message, data.win.system.message]
      Provider_Name: data.win.system.providerName
    stored:
      - fields: [data.win.eventdata.*, data.win.ruleAndFileData.*, data.win.eventXML.*, data.win.operation_*]
        escapes: {\: \\, '"': \", '&': '&amp;', <: '&lt;', '>': '&gt;'}
        drops: ['', '-', (NULL)]
        trims: true
  - for: windows/security
    fields:
      AuditPolicyChanges: data.win.eventdata.auditPolicyChangesId
  - {for: [windows/security/process_creation, windows/process_creation/either], fields: {Version: data.win.system.version}}
  - for: windows/security/process_creation
    fields: {Image: data.win.eventdata.newProcessName, ParentImage: data.win.eventdata.parentProcessName}
    translate:
      User: &subject {to: [data.win.eventdata.subjectDomainName, data.win.eventdata.subjectUserName], join: \}
  - for: windows/process_creation/either
    fields:
      Image: &program [data.win.eventdata.image, data.win.eventdata.newProcessName]
      NewProcessName: *program
      ParentImage: &parent [data.win.eventdata.parentImage, data.win.eventdata.parentProcessName]
      ParentProcessName: *parent
    translate:
      User: {to: data.win.eventdata.user, else: *subject}
  # PowerShell writes these as lines of one text, which Wazuh does not take apart.
  - for: [windows/ps_classic_*, windows/powershell-classic]
    translate:
      EngineVersion: &line {to: data.win.eventdata.data, form: within, note: &within 'it is a line of a longer text, so its values are looked for anywhere in that'}
      HostApplication: *line
      HostName: *line
      HostVersion: *line
  - for: [windows/ps_module, windows/powershell]
    translate:
      EngineVersion: &context {to: data.win.eventdata.contextInfo, form: within, note: *within}
      HostApplication: *context
      HostName: *context
      HostVersion: *context
  # These channels write UserData, which Wazuh stores under the name of its element.
  - for: windows/applocker
    other: ['data.win.ruleAndFileData.{name}', 'data.win.eventdata.{name}']
  - for: windows/terminalservices-localsessionmanager
    other: ['data.win.eventXML.{name}', 'data.win.eventdata.{name}']
  - for: windows/wmi
    other: ['data.win.operation_ClientFailure.{name}', 'data.win.operation_ESStoConsumerBinding.{name}',
      'data.win.operation_TemporaryEssStarted.{name}', 'data.win.operation_EssStarted.{name}', 'data.win.eventdata.{name}']

  - for: linux/*
    keywords: full_log
    fields: {Computer: agent.name, ComputerName: agent.name}
  - for: linux/process_creation
    select: {data.audit.type: SYSCALL, data.audit.execve.a0: '*'}
    fields:
      CurrentDirectory: data.audit.cwd
      Image: data.audit.exe
      ParentProcessId: data.audit.ppid
      ProcessId: data.audit.pid
    translate:
      # Wazuh's decoders keep eight arguments, and none that holds a space. The record has them all.
      CommandLine:
        to: full_log
        form: audit_command
        else:
          to: [data.audit.execve.a0, data.audit.execve.a1, data.audit.execve.a2, data.audit.execve.a3,
            data.audit.execve.a4, data.audit.execve.a5, data.audit.execve.a6, data.audit.execve.a7]
          join: ' '
      User: *user

  # A program's start names files too, so the watch's key and the call tell these apart. The numbers are
  # x86-64's for the forms of open, creat, truncate, rename, link and symlink, and for those of unlink.
  - for: linux/file_event
    select: {data.audit.key: audit-wazuh-w, data.audit.syscall: [2, 257, 437, 85, 76, 82, 264, 316, 86, 265, 88, 266]}
  - {for: linux/file_delete, select: {data.audit.key: audit-wazuh-w, data.audit.syscall: [87, 263]}}
  - {for: linux/file_access, select: {data.audit.key: audit-wazuh-r, data.audit.syscall: [2, 257, 437]}}
  - for: linux/file_*
    except: {data.audit.exit: -2} # no such file
    note: only folders that auditd watches with the keys audit-wazuh-w and audit-wazuh-r are reported
    fields: {Image: data.audit.exe, ProcessId: data.audit.pid}
    translate:
      # The decoders take a rename's folder for its file.
      TargetFilename: &file {to: full_log, form: audit_file, else: {to: data.audit.file.name}}
      FileName: *file
      User: *user
  - for: linux/network_connection
    unsupported: Wazuh does not decode auditd's socket addresses
  - for: linux/auditd
    select: {data.audit.type: '*'}
    other: data.audit.{Name}
    has: [type, SYSCALL, syscall, name, comm, exe, key, cwd, success, exit, pid, ppid, auid, uid, euid, gid, egid, tty,
      acct, op, res, a0, a1, a2, a3, a4, a5, a6, a7]
    fields:
      comm: data.audit.command
    translate:
      name: {to: [data.audit.file.name, data.audit.directory.name], note: Wazuh decodes only the first two paths of a call}
      a0: {to: data.audit.execve.a0, note: &dropped Wazuh drops an argument that holds a space or a quote}
      a1: {to: data.audit.execve.a1, note: *dropped}
      a2: {to: data.audit.execve.a2, note: *dropped}
      a3: {to: data.audit.execve.a3, note: *dropped}
      a4: {to: data.audit.execve.a4, note: *dropped}
      a5: {to: data.audit.execve.a5, note: *dropped}
      a6: {to: data.audit.execve.a6, note: *dropped}
      a7: {to: data.audit.execve.a7, note: *dropped}
      type:
        to: data.audit.type
        rewrite: {EXECVE: SYSCALL, PATH: SYSCALL, CWD: SYSCALL}
        note: the records of one call are merged and labelled SYSCALL
      SYSCALL:
        to: data.audit.syscall
        values: {open: 2, socket: 41, connect: 42, bind: 49, execve: 59, kill: 62, rename: 82, unlink: 87, chmod: 90,
          sysinfo: 99, ptrace: 101, syslog: 103, mknod: 133, personality: 135, mount: 165, init_module: 175,
          delete_module: 176, openat: 257, mknodat: 259, unlinkat: 263, finit_module: 313, execveat: 322}
        note: calls are numbered as on x86-64
  # From 4.9 the agent reads the journal where there is one, and not the files.
  - for: linux/auth
    select: {location: [/var/log/auth.log, /var/log/secure, journald]}
    note: Wazuh does not keep the facility of the journal's lines, so all of them are searched
  - {for: linux/syslog, select: {location: [/var/log/syslog, /var/log/messages, journald]}}
  - {for: linux/sshd, select: {predecoder.program_name: [sshd, sshd-session]}}
  - {for: linux/sudo, select: {predecoder.program_name: sudo}, fields: {USER: data.dstuser}}
  - {for: linux/cron, select: {predecoder.program_name: [cron, crond, crontab]}}
  - for: [linux/auth, linux/syslog, linux/sshd, linux/sudo, linux/cron]
    fields: {Message: full_log}

  # SSH logons, under the names that labctl's sensor gives them.
  - for: labctl/auth
    select: {decoder.name: sshd, rule.groups: [authentication_success, authentication_failed]}
    fields: {host.name: agent.name, source.ip: data.srcip, user.name: [data.dstuser, data.srcuser]}
    translate:
      event.action: {to: decoder.name, values: {logon: sshd}}
      event.outcome: {to: rule.groups, values: {success: authentication_success, failure: authentication_failed}}
