# Every key of version 1.
version: 1
name: leave_note
summary: Logs on and leaves a note in the user's home folder.
stage: persistence
techniques: [T1491.001]
logon: direct
arguments:
  text: {doc: What the note says.}
  signature: {doc: Who it claims to be from., default: the night shift}
linux: |
  printf '%s\n' "$arg_text" "$arg_signature" >{{file}}.txt
  test -s {{file}}.txt # a comment may end a command
windows: |
  $note = "$arg_text`n$arg_signature`n"
  [IO.File]::WriteAllText("$PWD/{{file}}.txt", $note) # a comment may end a command
