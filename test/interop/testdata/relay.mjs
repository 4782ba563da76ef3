// Makes the tool call on each line of its input with the official client, left
// at its defaults, and prints each result on a line.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const client = new Client({ name: "relay", version: "1.0.0" });
await client.connect(
  new StreamableHTTPClientTransport(new URL(process.env.WRIT_MCP_URL), {
    requestInit: { headers: { Authorization: `Bearer ${process.env.USER_TOKEN}` } },
  }),
);
await client.listTools();
for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await client.callTool(JSON.parse(line))));
}
await client.close();
