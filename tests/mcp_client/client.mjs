// SPDX-License-Identifier: Apache-2.0
//
// The official MCP client, driven by a test:  node client.mjs URL REVISION [USER:PASSWORD]
// It prints the revision and the tools as one line of JSON. It then answers each line of
// {name, arguments} on standard input with a line that holds the result or the error.
import { createInterface } from 'node:readline';

import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';

const [url, revision, login] = process.argv.slice(2);
const headers = login ? { Authorization: `Basic ${btoa(login)}` } : {};
const options =
  revision < '2026'
    ? { supportedProtocolVersions: [revision] }
    : { versionNegotiation: { mode: 'auto' } };
const client = new Client({ name: 'test', version: '1' }, options);
const print = (value) => console.log(JSON.stringify(value));

await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
print({ revision: client.getNegotiatedProtocolVersion(), ...(await client.listTools()) });
for await (const line of createInterface({ input: process.stdin })) {
  print(await client.callTool(JSON.parse(line)).catch(({ code }) => ({ code })));
}
await client.close();
