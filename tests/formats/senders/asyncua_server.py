"""An OPC UA server for Telegraf to poll, whose temperature sensor has failed. It needs `pip install asyncua`."""

import asyncio
import os

from asyncua import Server, ua


async def serve():
    server = Server()
    await server.init()
    server.set_endpoint(f"opc.tcp://127.0.0.1:{os.environ['OPCUA_PORT']}")
    space = await server.register_namespace("plant")
    for name, value in {"load": 0.8, "vibration": 2.1, "temperature": 0.0}.items():
        node = await server.nodes.objects.add_variable(ua.NodeId(name, space), name, value)
    failed = ua.DataValue(ua.Variant(0.0), ua.StatusCode(ua.StatusCodes.BadSensorFailure))
    await server.write_attribute_value(node.nodeid, failed)
    async with server:
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve())
