// Makes the request on each line of its input with the official client, left at its defaults, and prints what it got
// on a line. The server is at WRIT_MCP_URL, or else is run by MCP_COMMAND, a JSON list.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { WRIT_MCP_URL, USER_TOKEN, MCP_COMMAND } = process.env;
const [command, ...args] = JSON.parse(MCP_COMMAND ?? "[]");
const client = new Client({ name: "relay", version: "1.0.0" });
await client.connect(
  command
    ? new StdioClientTransport({ command, args, env: process.env })
    : new StreamableHTTPClientTransport(new URL(WRIT_MCP_URL), {
        requestInit: { headers: USER_TOKEN ? { Authorization: `Bearer ${USER_TOKEN}` } : {} },
      }),
);
// The client checks each result against the tool's output schema, once it has listed that.
await client.listTools();

const methods = {
  "tools/list": () => client.listTools(),
  "tools/call": (params, onprogress) => client.callTool(params, undefined, { onprogress }),
  "resources/list": () => client.listResources(),
  "resources/templates/list": () => client.listResourceTemplates(),
  "resources/read": (params) => client.readResource(params),
  "prompts/list": () => client.listPrompts(),
  "prompts/get": (params) => client.getPrompt(params),
};
for await (const line of createInterface({ input: process.stdin })) {
  const { method, params } = JSON.parse(line);
  const progress = [];
  const got = await methods[method](params, (step) => progress.push(step)).then(
    (result) => ({ result }),
    ({ code, message }) => ({ error: { code, message } }),
  );
  console.log(JSON.stringify({ ...got, progress }));
}
await client.close();
