"""Provisions a forest in /var/lib/samba, with new identifiers and keys.

This runs on the controller, in a copy of the image's Samba. It leaves out
SYSVOL's owners and ACLs, which an ordinary user cannot set there.
"""

import logging
import os
import sys

from samba.auth import system_session
from samba.dsdb import DS_DOMAIN_FUNCTION_2008_R2
from samba.param import LoadParm
from samba.provision import provision


def main(realm: str, netbios: str, host: str, address: str) -> None:
    os.umask(0o022)
    settings = LoadParm()
    settings.set("interfaces", f"lo {address}")
    provision(
        logging.getLogger("provision"),
        system_session(),
        lp=settings,
        smbconf="/etc/samba/smb.conf",
        realm=realm,
        domain=netbios,
        hostname=host,
        hostip=address,
        serverrole="dc",
        dns_backend="SAMBA_INTERNAL",
        dom_for_fun_level=DS_DOMAIN_FUNCTION_2008_R2,
        skip_sysvolacl=True,
    )


main(*sys.argv[1:])
