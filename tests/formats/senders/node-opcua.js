// node-opcua's PubSub publisher: npm install node-opcua@2.64.1 node-opcua-pubsub-{common,expander,server},
// then capture 6 messages of `node node-opcua.js`. Each data set writer has another encoding of its fields.
const ua = require("node-opcua");
const pubsub = require("node-opcua-pubsub-expander");

const { StatusCode, SourceTimestamp, RawData } = pubsub.DataSetFieldContentMask;
const network = pubsub.JsonNetworkMessageContentMask;
const ENCODINGS = { variant: 0, "data-value": StatusCode | SourceTimestamp, raw: RawData };
const VARIABLES = { vibration: [2.1, "Good"], temperature: [0, "BadSensorFailure"] };

const writerGroup = ([name, dataSetFieldContentMask], index) => ({
  name,
  enabled: true,
  writerGroupId: index + 1,
  publishingInterval: 2000,
  messageSettings: {
    networkMessageContentMask: network.NetworkMessageHeader | network.DataSetMessageHeader,
  },
  transportSettings: {},
  dataSetWriters: [
    {
      name,
      enabled: true,
      dataSetName: name,
      dataSetWriterId: index + 1,
      dataSetFieldContentMask,
      messageSettings: { dataSetMessageContentMask: 31 },
      transportSettings: { queueName: `opcua/P1/${name}` },
    },
  ],
});

async function main() {
  const space = ua.AddressSpace.create();
  await ua.generateAddressSpace(space, [ua.nodesets.standard]);
  const namespace = space.registerNamespace("plant");
  for (const [name, [value, status]] of Object.entries(VARIABLES)) {
    const variable = namespace.addVariable({ browseName: name, nodeId: `s=${name}`, dataType: "Double" });
    variable.setValueFromSource({ dataType: "Double", value }, ua.StatusCodes[status]);
  }
  const names = Object.keys(VARIABLES);
  const manager = new pubsub.PubSubConfigurationManager({
    dataSetCollectorFactory: new pubsub.DataSetCollectorFactoryAddressSpace(space),
  });
  const dataSet = (name) => ({
    name,
    dataSetMetaData: { fields: names.map((name) => ({ name, builtInType: 11, dataType: "i=11" })) },
    dataSetSource: new pubsub.PublishedDataItemsDataType({
      publishedData: names.map((name) => ({
        attributeId: ua.AttributeIds.Value,
        samplingIntervalHint: 500,
        publishedVariable: `ns=1;s=${name}`,
      })),
    }),
  });
  const connection = new pubsub.MyMqttJsonPubSubConnectionDataType({
    name: "plant",
    enabled: true,
    publisherId: { dataType: "String", value: "plc" },
    transportProfileUri: pubsub.Transport.MQTT_JSON,
    address: { url: `mqtt://127.0.0.1:${process.env.BROKER_PORT}` },
    writerGroups: Object.entries(ENCODINGS).map(writerGroup),
  });
  const publishedDataSets = Object.keys(ENCODINGS).map(dataSet);
  const configuration = { enabled: true, connections: [connection], publishedDataSets };
  await manager.load(new pubsub.MyPubSubConfigurationDataType(configuration));
  await manager.start();
}

main();
