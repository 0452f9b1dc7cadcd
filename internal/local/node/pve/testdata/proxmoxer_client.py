"""Takes a VM through its life with proxmoxer, a client that labctl's authors did not write.

Arguments: HOST:PORT and the node's name. TOKEN holds user@realm!name=secret.
"""

import hashlib
import os
import ssl
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from proxmoxer import ProxmoxAPI, ResourceException

address, node_name = sys.argv[1:]
user, token = os.environ["TOKEN"].split("!")
token_name, secret = token.split("=")
host, port = address.split(":")

certificate = tempfile.NamedTemporaryFile("w", suffix=".pem")  # noqa: SIM115 (it lives as long as the script)
certificate.write(ssl.get_server_certificate((host, int(port))))
certificate.flush()
api = ProxmoxAPI(address, user=user, token_name=token_name, token_value=secret, verify_ssl=certificate.name, timeout=60)
node = api.nodes(node_name)


def expect(what: str, got: object, want: object) -> None:
    if got != want:
        print(f"{what}: got {got!r}, want {want!r}")


def finish(upid: str, want: str = "OK") -> None:
    while (task := node.tasks(upid).status.get())["status"] != "stopped":
        time.sleep(0.05)
    expect(task["type"], task["exitstatus"], want)


def refused(call: Callable[[], Any], status: int, words: str) -> None:
    try:
        call()
    except ResourceException as refusal:
        details_lost = status == 400 and refusal.errors is None  # by proxmoxer 1
        if refusal.status_code != status or not (details_lost or words in str(refusal)):
            print(f"got {refusal}, want {status} and {words!r}")
    else:
        print(f"no refusal, want {status} and {words!r}")


expect("nodes", [n["node"] for n in api.nodes.get()], [node_name])
expect("storages", [s["storage"] for s in node.storage.get(content="images")], ["local"])

with tempfile.NamedTemporaryFile(suffix=".raw") as image:
    content = bytes(1 << 20)
    image.write(content)
    image.seek(0)
    checksum = {"checksum": hashlib.sha256(content).hexdigest(), "checksum-algorithm": "sha256"}
    finish(node.storage("local").upload.post(content="import", filename=image.file, **checksum))
volume = node.storage("local").content.get(content="import")[0]["volid"]

template_id = int(api.cluster.nextid.get())
template = node.qemu(template_id)
finish(node.qemu.create(vmid=template_id, memory=64, agent=1, scsi0=f"local:0,import-from={volume},format=qcow2"))
finish(node.storage("local").content(volume).delete())
finish(template.template.post())

vmid = int(api.cluster.nextid.get())
vm = node.qemu(vmid)
finish(template.clone.create(newid=vmid, name="ws01"))
expect("VMs", sorted(v["vmid"] for v in node.qemu.get()), [template_id, vmid])

vm.config.set(description="Zoë's; 100% a+b=c", tags=["b", "a"], net0="virtio,bridge=vmbr0,tag=10")
config = vm.config.get()
expect("description", config["description"], "Zoë's; 100% a+b=c")
expect("tags", config["tags"], "a;b")
finish(vm.config.post(cores=2, digest=config["digest"]))
expect("cores", vm.config.get()["cores"], 2)
refused(lambda: vm.config.set(cores=3, digest=config["digest"]), 500, "checksum mismatch")
refused(lambda: vm.config.set(onboot=True), 400, "got 'True'")
refused(lambda: vm.config.set(name=["a", "b"]), 400, "got ARRAY")
refused(lambda: vm.config.set(vmid=template_id, cores=3), 400, "duplicate parameter")
refused(lambda: vm.config.set(vmgenid=0), 500, "only root")
refused(lambda: vm.migrate.post(target="other"), 501, "not implemented")

vm.firewall.ipset.create(name="allowed")
vm.firewall.ipset("allowed").create(cidr="192.0.2.0/24")
vm.firewall.ipset("allowed")("192.0.2.0/24").delete()
expect("addresses", vm.firewall.ipset("allowed").get(), [])

finish(vm.snapshot.create(snapname="base"))
finish(again := vm.snapshot.create(snapname="base"), "snapshot name 'base' already used")
expect("the log", node.tasks(again).log.get()[-1]["t"], "TASK ERROR: snapshot name 'base' already used")

if os.environ.get("GUESTS"):
    finish(vm.status.start.post())
    pid = vm.agent.exec.post(command=["echo", "a b"])["pid"]
    expect("output", vm.agent("exec-status").get(pid=pid)["out-data"], "echo|a b")

finish(vm.snapshot("base").rollback.post())
expect("status", vm.status.current.get()["status"], "stopped")
finish(vm.delete(purge=1))
finish(template.delete())
expect("VMs at the end", api.cluster.resources.get(type="vm"), [])
