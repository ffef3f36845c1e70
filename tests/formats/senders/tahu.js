// Eclipse Tahu's Sparkplug client: npm install sparkplug-client@3.2.4, then capture 5 messages of `node tahu.js`.
const client = require("sparkplug-client").newClient({
  serverUrl: `tcp://127.0.0.1:${process.env.BROKER_PORT}`,
  username: "edge",
  password: "edge",
  groupId: "plant",
  edgeNode: "edge",
  clientId: "edge",
  version: "spBv1.0",
});
const T0 = 1767225600000;
const vibration = (value, more) => ({ alias: 1, type: "Double", value, ...more });
const temperature = (value, more) => ({ alias: 2, type: "Int16", value, ...more });
const send = (after, metrics, options) => client.publishDeviceData("P1", { timestamp: T0 + after, metrics }, options);

client.on("birth", () => {
  client.publishNodeBirth({ timestamp: T0, metrics: [{ name: "Node Control/Rebirth", type: "Boolean", value: false }] });
  client.publishDeviceBirth("P1", {
    timestamp: T0,
    metrics: [vibration(2.1, { name: "vibration" }), temperature(-5, { name: "temperature" })],
  });
  send(20000, [vibration(2.3), temperature(-7)], { compress: true, algorithm: "GZIP" });
  send(21000, [vibration(2.2, { isHistorical: true, timestamp: T0 + 10000 })], { compress: true });
  send(30000, [vibration(0, { properties: { Quality: { type: "Int32", value: 500 } } }), temperature(null)]);
});
