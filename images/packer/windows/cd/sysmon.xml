<!--
  A range is small and quiet, so every kind of event below is kept, but for what Windows does without pause.
  An empty "exclude" keeps all events of its kind, and an empty "include" keeps none. Needs Sysmon 14 or later.
-->
<Sysmon schemaversion="4.82">
  <HashAlgorithms>md5,sha1,sha256,imphash</HashAlgorithms>
  <DnsLookup>false</DnsLookup>
  <EventFiltering>
    <ProcessCreate onmatch="exclude" />
    <FileCreateTime onmatch="exclude" />
    <NetworkConnect onmatch="exclude" />
    <ProcessTerminate onmatch="include" />
    <DriverLoad onmatch="exclude" />
    <CreateRemoteThread onmatch="exclude" />
    <RawAccessRead onmatch="exclude" />
    <FileCreateStreamHash onmatch="exclude" />
    <PipeEvent onmatch="exclude" />
    <WmiEvent onmatch="exclude" />
    <DnsQuery onmatch="exclude" />
    <ProcessTampering onmatch="exclude" />

    <RuleGroup name="" groupRelation="or">
      <ImageLoad onmatch="exclude">
        <!-- Nearly every process loads these. A copy in another folder is kept. -->
        <ImageLoaded condition="is">C:\Windows\System32\ntdll.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\kernel32.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\KernelBase.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\kernel.appcore.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\advapi32.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\bcrypt.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\bcryptprimitives.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\combase.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\gdi32.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\gdi32full.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\msvcp_win.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\msvcrt.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\rpcrt4.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\sechost.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\ucrtbase.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\user32.dll</ImageLoaded>
        <ImageLoaded condition="is">C:\Windows\System32\win32u.dll</ImageLoaded>
        <!-- labctl's own checks start PowerShell, which loads about a hundred libraries. -->
        <User condition="end with">\labctl</User>
      </ImageLoad>
    </RuleGroup>

    <RuleGroup name="" groupRelation="or">
      <ProcessAccess onmatch="exclude">
        <!-- These rights can only ask about a process or wait for it. -->
        <GrantedAccess condition="is">0x400</GrantedAccess>
        <GrantedAccess condition="is">0x1000</GrantedAccess>
        <GrantedAccess condition="is">0x1400</GrantedAccess>
        <GrantedAccess condition="is">0x100000</GrantedAccess>
        <GrantedAccess condition="is">0x101000</GrantedAccess>
        <GrantedAccess condition="is">0x101400</GrantedAccess>
        <!-- These open every process. -->
        <SourceImage condition="is">C:\Windows\System32\csrss.exe</SourceImage>
        <SourceImage condition="begin with">C:\ProgramData\Microsoft\Windows Defender\Platform\</SourceImage>
        <SourceImage condition="begin with">C:\Program Files\Windows Defender\</SourceImage>
        <SourceImage condition="begin with">C:\Program Files\Elastic\</SourceImage>
        <SourceImage condition="begin with">C:\Program Files (x86)\ossec-agent\</SourceImage>
      </ProcessAccess>
    </RuleGroup>

    <!-- A vendor agent writes a file for the events that it ships, which would make more events. -->
    <RuleGroup name="" groupRelation="or">
      <FileCreate onmatch="exclude">
        <Image condition="begin with">C:\Program Files\Elastic\</Image>
        <Image condition="begin with">C:\Program Files (x86)\ossec-agent\</Image>
      </FileCreate>
    </RuleGroup>
    <RuleGroup name="" groupRelation="or">
      <FileDeleteDetected onmatch="exclude">
        <Image condition="begin with">C:\Program Files\Elastic\</Image>
        <Image condition="begin with">C:\Program Files (x86)\ossec-agent\</Image>
      </FileDeleteDetected>
    </RuleGroup>

    <RuleGroup name="" groupRelation="or">
      <RegistryEvent onmatch="exclude">
        <!-- Programs open existing keys with the call that creates them, so this is mostly reading. -->
        <EventType condition="is">CreateKey</EventType>
        <!-- Windows notes here when each program last ran, and the state of its clock. -->
        <TargetObject condition="begin with">HKLM\System\CurrentControlSet\Services\bam\State\</TargetObject>
        <TargetObject condition="begin with">HKLM\System\CurrentControlSet\Services\W32Time\SecureTimeLimits\</TargetObject>
      </RegistryEvent>
    </RuleGroup>
  </EventFiltering>
</Sysmon>
