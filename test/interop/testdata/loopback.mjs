// Loaded before a server that listens on every address: makes it take a free port of loopback, and prints its URL.
import { Server } from "node:net";

const listen = Server.prototype.listen;
const print = console.log;
console.log = () => {};
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => print(`http://127.0.0.1:${this.address().port}/mcp`));
};
