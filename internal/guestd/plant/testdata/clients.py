"""Works the boiler with asyncua and pymodbus. Arguments: the ports on loopback for Modbus and for OPC UA."""

import asyncio
import sys
from collections.abc import Awaitable

from asyncua import Client, ua
from pymodbus.client import ModbusTcpClient


class Changes:
    def __init__(self) -> None:
        self.seen: asyncio.Queue[float] = asyncio.Queue()

    def datachange_notification(self, _node: object, value: float, _data: object) -> None:
        self.seen.put_nowait(value)


async def refusal(attempt: Awaitable[None]) -> str:
    try:
        await attempt
    except ua.UaStatusCodeError as error:
        return type(error).__name__
    return "none"


async def main(modbus: ModbusTcpClient, url: str) -> None:
    async with Client(url, timeout=60) as client:
        folder = await client.nodes.root.get_child(["0:Objects", "1:Boiler"])
        tags = {(await node.read_browse_name()).Name: node for node in await folder.get_children()}
        print("tags", *tags)
        print(
            "start",
            await tags["setpoint"].read_value(),
            await tags["manual"].read_value(),
            modbus.read_input_registers(0, count=2).registers,
        )

        changes = Changes()
        await (await client.create_subscription(100, changes)).subscribe_data_change(tags["setpoint"])
        modbus.write_register(0, 55)
        while await asyncio.wait_for(changes.seen.get(), 60) != 55:
            pass

        await client.get_node("ns=1;s=relief_at").write_value(5.5)
        print("written", modbus.read_holding_registers(0, count=3).registers)
        print(
            "refused",
            await refusal(tags["temperature"].write_value(1.0)),
            await refusal(tags["setpoint"].write_value(float("nan"))),
            await refusal(tags["manual"].write_value("on")),
            await refusal(client.get_node("ns=9;s=none").write_value(1.0)),
            modbus.write_register(2, 900).exception_code,
            modbus.read_coils(0).exception_code,
        )


with ModbusTcpClient("127.0.0.1", port=int(sys.argv[1]), timeout=60) as connected:
    asyncio.run(main(connected, f"opc.tcp://127.0.0.1:{sys.argv[2]}/any/path"))
